// The keys. With them alone, the crosshair in the picture's middle does what the pointer does.
"use strict";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
// An arrow pans by so many pixels on screen, or by the second with Shift.
const PAN_PX = 40;
const FINE_PAN_PX = 4;

const usePoint = (point) => (state.sketch ? addSketchPoint : state.marking ? addControlPoint : pickVehicleAt)(point);

// Returns what a key does while the picture itself has the focus.
function pictureAction({ key, shiftKey }) {
  if (key === "Enter") return () => usePoint(screenMiddle());
  return ARROWS[key] && (() => map.panBy(ARROWS[key].map((way) => way * (shiftKey ? FINE_PAN_PX : PAN_PX)), { animate: false }));
}

function pageAction({ key, target }) {
  return {
    " ": !target.matches("button, summary, [type=checkbox]") && togglePlaying,
    ",": () => stepFrames(-1),
    ".": () => stepFrames(1),
    "+": () => map.zoomIn(),
    "=": () => map.zoomIn(),
    "-": () => map.zoomOut(),
    0: showWholeFrame,
    n: () => pickNextVehicle(1),
    p: () => pickNextVehicle(-1),
    l: () => toggleSketch("lines"),
    z: () => toggleSketch("zones"),
    Backspace: state.sketch && removeSketchPoint,
    Escape: () => update(state.sketch || state.marking ? { sketch: null, marking: false } : { vehicle: null }),
  }[key];
}

function actionFor(event) {
  if (event.defaultPrevented || event.altKey || event.target.matches("[type=text], select")) return null;
  if (event.ctrlKey || event.metaKey) return { z: event.shiftKey ? redo : undo, y: redo }[event.key.toLowerCase()];
  return (event.target === byId("map") && pictureAction(event)) || pageAction(event);
}

function setUpKeyboard() {
  addEventListener("keydown", (event) => {
    const action = actionFor(event);
    document.body.classList.add("keyboard");
    if (!action) return;
    event.preventDefault();
    action();
  });
  addEventListener("pointerdown", () => document.body.classList.remove("keyboard"), { capture: true });
  // A button that was clicked must not keep the space bar for itself.
  addEventListener("click", ({ target, detail }) => detail && target.closest("button, [type=checkbox]")?.blur());
}
