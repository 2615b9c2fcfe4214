// The points of lines and zones, as buttons over the picture that the pointer drags and the arrow keys move.
"use strict";

// A zone with more corners was not drawn by hand, and its handles would hide it.
const MOST_HANDLES = 64;
// An arrow moves a point by so many pixels on screen, or by the second with Shift.
const NUDGE_PX = 8;
const FINE_NUDGE_PX = 1;
// By kind, number and corner, so that one keeps the focus and the pointer when its place changes.
const handles = new Map();

// Returns a place on screen, with the point that is being dragged under the pointer, however the ground moves.
function shownPoints({ kind, place, number }) {
  const points = onScreen(onPlane(place)), { drag } = state;
  return points && drag?.kind === kind && drag.number === number ? points.with(drag.corner, drag.at) : points;
}

function makeHandle(kind, number, corner, key) {
  const handle = element("button", { className: `handle ${kind}` });
  const where = () => onScreen(onPlane(state.site[kind][number]))[corner];
  const moveTo = (at, gesture) => attempt(() => movePoint(kind, number, corner, planeAt(at), gesture));
  const reveal = () => map.panInside(map.containerPointToLatLng(where()), { padding: [30, 30], animate: false });
  let grip = null;
  L.DomEvent.disableClickPropagation(handle);
  handle.onpointerdown = ({ pointerId, clientX, clientY, button }) => {
    if (button) return;
    const [x, y] = where();
    grip = [x - clientX, y - clientY];
    handle.setPointerCapture(pointerId);
  };
  handle.onpointermove = ({ clientX, clientY }) => {
    if (grip) update({ drag: { kind, number, corner, at: [clientX + grip[0], clientY + grip[1]] } });
  };
  handle.onpointerup = () => state.drag && moveTo(state.drag.at);
  handle.onlostpointercapture = () => {
    grip = null;
    update({ drag: null });
  };
  handle.onfocus = () => handle.matches(":focus-visible") && reveal();
  handle.onkeydown = (event) => {
    const way = ARROWS[event.key];
    if (event.key === "Delete") removePlace(kind, number);
    if (!way) return;
    event.preventDefault();
    // A step must outlast the rounding to a tenth of the frame's pixel.
    const step = Math.max(event.shiftKey ? FINE_NUDGE_PX : NUDGE_PX, zoomFactor() / 4);
    if (moveTo(where().map((value, axis) => value + step * way[axis]), key)) reveal();
  };
  return handle;
}

function placeHandles() {
  const stale = new Set(handles.keys());
  for (const { kind, place, number } of allPlaces()) {
    const points = (place.points.length <= MOST_HANDLES && shownPoints({ kind, place, number })) || [];
    points.forEach(([x, y], corner) => {
      const key = [kind, number, corner].join();
      if (!stale.delete(key)) handles.set(key, byId("handles").appendChild(makeHandle(kind, number, corner, key)));
      handles.get(key).style.translate = `${x}px ${y}px`;
      handles.get(key).setAttribute("aria-label", `${labelOf(kind, place)}, point ${corner + 1}`);
    });
  }
  for (const key of stale) {
    const handle = handles.get(key), [kind, number] = key.split(",");
    if (handle === document.activeElement) byId("map").focus({ preventScroll: true });
    if (state.drag?.kind === kind && state.drag.number === +number) update({ drag: null });
    handle.remove();
    handles.delete(key);
  }
}
