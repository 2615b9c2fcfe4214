// The report's data as typed arrays, and the state that the page's parts share.
"use strict";

const report = window.REPORT;

// A column that has one value throughout gives it once.
function unpack([kind, text, length]) {
  const binary = atob(text), bytes = new Uint8Array(binary.length);
  for (let n = 0; n < binary.length; n++) bytes[n] = binary.charCodeAt(n);
  const TypedArray = window[kind + "Array"], values = new TypedArray(bytes.buffer);
  return values.length === length ? values : new TypedArray(length).fill(values[0]);
}
const unpackAll = (columns) => Object.fromEntries(Object.entries(columns).map(([name, packed]) => [name, unpack(packed)]));

// A column for each value, in order of frame; `starts` has each frame's first row.
const marks = unpackAll(report.marks);
const truth = report.truth && unpackAll(report.truth.marks);
const ignored = report.truth && unpackAll(report.truth.ignored);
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

const homogeneous = (h, x, y) => [h[0] * x + h[1] * y + h[2], h[3] * x + h[4] * y + h[5], h[6] * x + h[7] * y + h[8]];

// A place above the horizon, or behind the camera, gives NaN.
function project(h, x, y) {
  const [u, v, w] = homogeneous(h, x, y);
  return w > 0 ? [u / w, v / w] : [NaN, NaN];
}
const isPlace = (point) => point.every(Number.isFinite);

function invert([a, b, c, d, e, f, g, h, i]) {
  const adjugate = [e * i - f * h, c * h - b * i, b * f - c * e, f * g - d * i, a * i - c * g, c * d - a * f, d * h - e * g, b * g - a * h, a * e - b * d];
  const determinant = a * adjugate[0] + b * adjugate[3] + c * adjugate[6];
  return adjugate.map((value) => value / determinant);
}

function multiply(a, b) {
  return a.map((_, n) => {
    const column = n % 3, start = n - column;
    return a[start] * b[column] + a[start + 1] * b[column + 3] + a[start + 2] * b[column + 6];
  });
}

// Trajectories, lines and maps lie on the plane of their segment: the flat ground, seen from above.
// The view is in the pixels of the frame's reference when it is stabilised, and otherwise in its own.
const shownFrame = () => report.frames[state.index];
const segmentCount = new Set(report.frames.map(({ segment }) => segment)).size;

function planeToView(index = state.index) {
  return invert(report.frames[state.stabilised ? report.frames[index].reference : index].to_plane);
}

function frameToView(index = state.index) {
  return state.stabilised ? multiply(planeToView(index), report.frames[index].to_plane) : IDENTITY;
}

// Unknown speeds are NaN, and are left out.
function meanOfKnown(values) {
  const known = values.filter(Number.isFinite);
  return known.reduce((sum, value) => sum + value, 0) / known.length;
}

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
