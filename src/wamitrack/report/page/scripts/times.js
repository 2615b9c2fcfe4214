// The intervals that `counting/intervals.py` made, and times as the page and the files give them.
"use strict";

const TIME_UNIT = report.units?.time;
// The whole seconds, or frames, at which queues and the camera's view are read.
const moments = report.moments && Array.from({ length: report.moments.count }, (_, n) => report.moments.first + n);

// Each has its `edges`, and for each interval the cells that name it in a file: `bounds` and `clock_bounds`.
const chosenIntervals = () => report.intervals.find(({ length }) => length === state.interval);

function wholeRecording() {
  const { edges } = chosenIntervals();
  return { edges: [edges[0], edges.at(-1)], bounds: [{}], clock_bounds: [{}] };
}

// Return the interval that holds a time, and the last that a span which ends then reaches into.
const slotHolding = (intervals, time) => withinSlots(intervals, countLower(intervals.edges, (edge) => edge <= time) - 1);
const slotEnding = (intervals, time) => withinSlots(intervals, countLower(intervals.edges, (edge) => edge < time) - 1);
const withinSlots = ({ bounds }, slot) => Math.max(0, Math.min(slot, bounds.length - 1));

// Returns the date and the time that the clock shows, in whole seconds.
const clockAt = (seconds) => new Date(report.clock.start_ms + Math.round(seconds * 1000)).toISOString().slice(0, -5).split("T");

function clockCell(seconds) {
  if (!report.clock) return {};
  return { clock: clockAt(seconds).slice(report.clock.has_date ? 0 : 1).join(" ") + report.clock.zone };
}

const formatTime = (seconds) => (report.clock ? clockAt(seconds)[1] : `${seconds.toFixed(1)} s`);

// For tables and axes, whose heading gives the unit.
const shortTime = (time) => (report.clock ? clockAt(time)[1] : String(+time.toFixed(1)));
const TIME_HEADING = report.clock ? "Time" : TIME_UNIT === "s" ? "Time (s)" : "Frame";

function intervalName({ edges, clock_bounds }, slot) {
  const ends = [edges[slot], edges[slot + 1]].map(shortTime);
  const inMinutes = report.clock && ends.every((end) => end.endsWith(":00"));
  return ends.map((end) => (inMinutes ? end.slice(0, -3) : end)).join("–") + (clock_bounds[slot].partial ? " (part)" : "");
}
