// The report's data, which `page_data.py` wrote, as typed arrays.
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

// A column for each value, in order of frame; each shown frame's rows run from its `starts` to its `ends`.
// Tracks also have `order`, which lists the rows by vehicle and then by time.
const marks = unpackAll(report.marks);
const truth = report.truth && unpackAll(report.truth.marks);
const ignored = report.truth && unpackAll(report.truth.ignored);

const lastIndex = report.frames.length - 1;
const segmentCount = new Set(report.frames.map(({ segment }) => segment)).size;
const SPEED_UNIT = { kmh: "km/h", m_per_frame: "m/frame", px_per_s: "px/s", px_per_frame: "px/frame" }[report.units?.speed];

function rowsIn({ starts, ends }, index) {
  return Array.from({ length: ends[index] - starts[index] }, (_, n) => starts[index] + n);
}

// Returns how many of some rising values pass a test that only the lower ones pass.
function countLower(values, isLower) {
  let low = 0, high = values.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (isLower(values[middle])) low = middle + 1;
    else high = middle;
  }
  return low;
}

const indexOfRow = ({ starts }, row) => countLower(starts, (start) => start <= row) - 1;

// A row's place in `report.classes`, which is 0 if there are none.
const classOf = (row) => marks.class?.[row] ?? 0;

// Each vehicle's rows, by its id.
const trajectories = new Map();
for (let start = 0, end = 1; marks.order && start < marks.order.length; end++) {
  const id = marks.id[marks.order[start]];
  if (marks.id[marks.order[end]] === id) continue;
  trajectories.set(id, marks.order.subarray(start, end));
  start = end;
}

// Unknown values are NaN, and are left out.
function meanOfKnown(values) {
  const known = values.filter(Number.isFinite);
  return sum(known) / known.length;
}

const sum = (values) => values.reduce((total, value) => total + value, 0);
const greatest = (values, least = -Infinity) => values.reduce((most, value) => (value > most ? value : most), least);
