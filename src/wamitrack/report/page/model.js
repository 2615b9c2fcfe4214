// The report's data as typed arrays, and the state that the page's parts share.
"use strict";

const report = window.REPORT;

function unpack([kind, text]) {
  const binary = atob(text), bytes = new Uint8Array(binary.length);
  for (let n = 0; n < binary.length; n++) bytes[n] = binary.charCodeAt(n);
  return new window[kind + "Array"](bytes.buffer);
}
const unpackAll = (columns) => Object.fromEntries(Object.entries(columns).map(([name, packed]) => [name, unpack(packed)]));

// A column for each value, in order of frame; `starts` has each frame's first row.
const marks = unpackAll(report.marks);
const truth = report.truth && unpackAll(report.truth.marks);
const verdicts = report.truth && unpack(report.truth.verdict);
// As in evaluation/metrics/tables.py.
const HIT = 1;
const FALSE_ALARM = 0;

const state = { index: 0, threshold: -Infinity, stabilised: true, layer: "marks", vehicle: null };
const listeners = [];

function update(changes) {
  Object.assign(state, changes);
  for (const [keys, listener] of listeners) if (keys.some((key) => key in changes)) listener();
}

function watch(keys, listener) {
  listeners.push([keys, listener]);
  listener();
}

const isShown = (row) => !marks.score || marks.score[row] >= state.threshold;
const isFound = (row) => truth.found_at[row] > -Infinity && truth.found_at[row] >= state.threshold;

// Homographies are nine numbers, row by row.
const IDENTITY = [1, 0, 0, 0, 1, 0, 0, 0, 1];

function project(h, x, y) {
  const w = h[6] * x + h[7] * y + h[8];
  return [(h[0] * x + h[1] * y + h[2]) / w, (h[3] * x + h[4] * y + h[5]) / w];
}

function invert([a, b, c, d, e, f, g, h, i]) {
  return [e * i - f * h, c * h - b * i, b * f - c * e, f * g - d * i, a * i - c * g, c * d - a * f, d * h - e * g, b * g - a * h, a * e - b * d];
}

// The view shows the ground when it is stabilised, and otherwise the frame's own pixels.
const frameToView = (index = state.index) => (state.stabilised ? report.frames[index].to_ground : IDENTITY);
const groundToView = () => (state.stabilised ? IDENTITY : invert(report.frames[state.index].to_ground));

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}
const byId = (id) => document.getElementById(id);

function fillTable(table, heading, rows) {
  const line = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, String(cell))));
  table.replaceChildren(line("th", heading), ...rows.map((cells) => line("td", cells)));
}

const SPEED_UNIT = { kmh: "km/h", m_per_frame: "m/frame", px_per_s: "px/s", px_per_frame: "px/frame" }[report.units?.speed];
