// How much of a line or a zone a moving camera sees, by the rule of `wamitrack count` (counting/views.py).
"use strict";

// As in counting/places.py.
const SAMPLES_A_SIDE = 16;

const midpoints = (start, end, count) => Array.from({ length: count }, (_, n) => start + ((n + 0.5) / count) * (end - start));

function lineSamples([[x1, y1], [x2, y2]]) {
  return midpoints(0, 1, SAMPLES_A_SIDE ** 2).map((share) => [x1 + share * (x2 - x1), y1 + share * (y2 - y1)]);
}

// A grid along the zone's own axes; or its corners, if it is too thin to hold any of that.
function zoneSamples(points) {
  const [x, y] = middleOf(points), [cos, sin] = commonAxis(points.map(([u, v]) => [u - x, v - y]));
  const toPlane = [cos, -sin, x, sin, cos, y, 0, 0, 1], corners = projectAll(invert(toPlane), points);
  const [us, vs] = [0, 1].map((axis) => corners.map((corner) => corner[axis]))
    .map((values) => midpoints(Math.min(...values), Math.max(...values), SAMPLES_A_SIDE));
  const contains = containing(points), inside = us.flatMap((u) => vs.map((v) => project(toPlane, u, v))).filter((point) => contains(...point));
  return inside.length ? inside : points;
}

// Returns the share for each of `moments`, or null if the camera's view is not known. The place is on its plane.
function shareInView(kind, { segment, points }) {
  const samples = kind === "lines" ? lineSamples(points) : zoneSamples(points);
  return report.moments.frames?.map((index) => {
    const frame = report.frames[index];
    return frame && frame.segment === segment ? samples.filter(seenIn(frame)).length / samples.length : 0;
  }) ?? null;
}

// Returns their mean. An interval that holds no whole second takes the one before it.
function percentByInterval(shares, intervals) {
  const held = byInterval(shares, intervals);
  return held.map((own, slot) => {
    const before = Math.max(countLower(moments, (moment) => moment < intervals.edges[slot]) - 1, 0);
    return 100 * (own.length ? sum(own) / own.length : shares[before]);
  });
}

// Sorts a value for each of `moments` into its interval.
function byInterval(values, intervals) {
  const held = intervals.bounds.map(() => []);
  values.forEach((value, moment) => held[slotHolding(intervals, moments[moment])].push(value));
  return held;
}
