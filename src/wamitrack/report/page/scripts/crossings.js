// Where trajectories cross a line, by the rule of `wamitrack count` (counting/crossings.py).
"use strict";

// Returns every crossing of a line on its segment's plane. Those that are `guessed` are not to be counted.
// `share` says where along the line each is, from 0 to 1.
function findCrossings({ segment, points: [[x1, y1], [x2, y2]] }) {
  const length = Math.hypot(x2 - x1, y2 - y1), ux = (x2 - x1) / length, uy = (y2 - y1) / length;
  const away = (row) => (marks.plane_y[row] - y1) * ux - (marks.plane_x[row] - x1) * uy;
  const along = (row) => (marks.plane_x[row] - x1) * ux + (marks.plane_y[row] - y1) * uy;
  const rows = marks.order.filter((row) => marks.segment[row] === segment && Number.isFinite(marks.plane_x[row]));
  const crossings = [];
  let settledAway, lastStep;
  rows.forEach((row, n) => {
    const id = marks.id[row], hysteresis = marks.hysteresis[row], side = away(row) > 0;
    const isFirst = marks.id[rows[n - 1]] !== id, isLast = marks.id[rows[n + 1]] !== id;
    if (isFirst) settledAway = away(row);
    else if ((away(rows[n - 1]) > 0) !== side) lastStep = [rows[n - 1], row];
    if (!isLast && Math.abs(away(row)) <= hysteresis) return;
    const changed = side !== (settledAway > 0) && Math.abs(away(row) - settledAway) > hysteresis;
    settledAway = away(row);
    if (!changed) return;
    const [before, after] = lastStep, share = away(before) / (away(before) - away(after));
    // Where one of the two values is not known, the other is taken.
    const atLine = (first, second) => [first + share * (second - first), first, second].find(Number.isFinite) ?? NaN;
    const place = atLine(along(before), along(after));
    if (place < 0 || place > length) return;
    const [time, speed] = [marks.time, marks.speed].map((column) => atLine(column[before], column[after]));
    crossings.push({ id, kind: classOf(row), direction: +side, time, speed, guessed: marks.guessed[after], share: place / length });
  });
  return crossings;
}

// Names the two ways across a line as they look in the pixels that it is given in.
function directionsOf([[x1, y1], [x2, y2]]) {
  const isUpright = Math.abs(y2 - y1) > Math.abs(x2 - x1), names = isUpright ? ["left", "right"] : ["up", "down"];
  return (isUpright ? y1 - y2 : x2 - x1) > 0 ? names : names.reverse();
}
