// What the page's parts share. Controls only change it, and show it, so they cannot disagree with the picture.
"use strict";

const state = {
  index: 0,
  playing: false,
  rate: 1,
  threshold: report.scores?.min ?? -Infinity,
  stabilised: true,
  layer: truth ? "verdicts" : "marks",
  // The rows of the vehicle that was picked.
  vehicle: null,
  // The lines and zones, as a site file holds them.
  site: report.site,
  // The line or zone that is being drawn, and the point of one that is being dragged.
  sketch: null,
  drag: null,
  // The control points, and whether the next click adds one.
  controlPoints: [],
  marking: false,
  // The length of the tables' intervals.
  interval: report.interval,
  // That of the page, which charts are drawn to.
  width: 0,
};
const listeners = [];
// For each value that has a control, a function that sets it, if the control allows that value.
const restorers = {};

function update(changes) {
  Object.assign(state, changes);
  for (const [keys, listener] of listeners) if (keys.some((key) => key in changes)) listener();
}

function watch(keys, listener) {
  listeners.push([keys, listener]);
  listener();
}

// Ties a checkbox, a slider or a list to one value of the state.
function bind(id, key, parse = String) {
  const control = byId(id), property = control.type === "checkbox" ? "checked" : "value";
  control.addEventListener(control.type === "range" ? "input" : "change", () => update({ [key]: parse(control[property]) }));
  restorers[key] = (value) => {
    control[property] = value;
    update({ [key]: parse(control[property]) === value ? value : state[key] });
  };
  watch([key], () => (control[property] = state[key]));
}

const isShown = (row) => !(marks.score?.[row] < state.threshold);
const shownFrame = () => report.frames[state.index];

// Trajectories, lines, zones and maps lie on the plane of their segment: the flat ground, seen from above.
// The view is in the frame's own pixels, unless it is stabilised.
const frameToView = (index = state.index) => (state.stabilised ? report.frames[index].to_view : IDENTITY);
const planeToView = () => multiply(frameToView(), invert(shownFrame().to_plane));
