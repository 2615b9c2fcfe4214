// Drawing a new line or zone, a point at a time.
"use strict";

// A click within so many pixels of a zone's first or last corner ends it.
const CLOSING_PX = 10;
const PROMPTS = {
  lines: "Click the line's two ends, across the road.",
  zones: "Click the zone's corners in order, and then the first or the last again.",
  marking: "Click a mark on the ground that you can also find on a map.",
};
// Where the next point would go, on screen, if the mouse is in use.
let pointer = null;

function toggleSketch(kind) {
  const { segment } = shownFrame();
  if (!report.units || !segment) return;
  update({ sketch: state.sketch?.kind === kind ? null : { kind, segment, points: [] }, marking: false });
  if (state.sketch) focusPicture();
}

function finishSketch(points = state.sketch.points) {
  if (attempt(() => addPlace(state.sketch.kind, points))) update({ sketch: null });
}

function addSketchPoint(at) {
  const { sketch } = state, points = [...sketch.points, planeAt(at)], placed = onScreen(sketch) ?? [];
  const closes = placed.length && [placed[0], placed.at(-1)].some((corner) => distance(corner, at) <= CLOSING_PX);
  if (sketch.kind === "zones" && closes && placed.length > 2) finishSketch();
  else if (!isPoint(points.at(-1))) announce("A point must be on the ground, below the horizon.");
  else if (sketch.kind === "lines" && points.length === 2) finishSketch(points);
  else update({ sketch: { ...sketch, points } });
}

const removeSketchPoint = () => update({ sketch: { ...state.sketch, points: state.sketch.points.slice(0, -1) } });

function drawSketch() {
  const points = state.sketch && onScreen(state.sketch);
  if (!points) return;
  const path = new Path2D(), corners = new Path2D(), next = document.body.matches(".keyboard") ? screenMiddle() : pointer;
  for (const point of next ? [...points, next] : points) path.lineTo(...point);
  for (const point of points) addShape(corners, "ring", point, 5);
  stroke(context, path, { colour: PLACE_COLOURS[state.sketch.kind], width: 2, dashed: true });
  stroke(context, corners, { colour: PLACE_COLOURS[state.sketch.kind], width: 2, solid: true });
}

function setUpSketching() {
  const buttons = { lines: byId("draw"), zones: byId("draw-zone") };
  for (const [kind, button] of Object.entries(buttons)) button.onclick = () => toggleSketch(kind);
  byId("finish").onclick = () => finishSketch();
  byId("cancel").onclick = () => update({ sketch: null, marking: false });
  map.on("mousemove mouseout", ({ type, containerPoint: { x, y } }) => {
    pointer = type === "mouseout" ? null : [x, y];
    if (state.sketch) queueDraw();
  });
  watch(["index"], () => {
    const { segment } = shownFrame();
    if (state.sketch && state.sketch.segment !== segment) update({ sketch: null }); // a place cannot span a cut
    for (const button of Object.values(buttons)) button.disabled = !segment; // the frame shares no ground with the tracks
  });
  watch(["sketch", "marking"], () => {
    const kind = state.marking ? "marking" : state.sketch?.kind;
    for (const [own, button] of Object.entries(buttons)) button.setAttribute("aria-pressed", own === kind);
    byId("map").classList.toggle("drawing", !!kind);
    byId("sketching").hidden = !kind;
    byId("finish").hidden = kind !== "zones";
    byId("prompt").textContent = PROMPTS[kind] ?? "";
  });
}
