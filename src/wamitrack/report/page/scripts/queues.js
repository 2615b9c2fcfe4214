// Who is in a zone, and who stands there, by the rules of `wamitrack count` (counting/queues.py).
"use strict";

// By the even-odd rule, so that a point on a shared side is in one zone only.
function containing(points) {
  const sides = sidesOf(points), [xs, ys] = [0, 1].map((axis) => points.map((point) => point[axis]));
  const left = Math.min(...xs), right = Math.max(...xs), top = Math.min(...ys), bottom = Math.max(...ys);
  return (x, y) => {
    if (!(x >= left && x <= right && y >= top && y <= bottom)) return false;
    let isOdd = false;
    for (const [[x1, y1], [x2, y2]] of sides) if (y1 > y !== y2 > y && x < x1 + ((y - y1) * (x2 - x1)) / (y2 - y1)) isOdd = !isOdd;
    return isOdd;
  };
}

// Returns them in order of vehicle and time. The zone is on its segment's plane.
function rowsInside({ segment, points }) {
  const contains = containing(points);
  return marks.order.filter((row) => marks.segment[row] === segment && contains(marks.plane_x[row], marks.plane_y[row]));
}

// Returns a zone's traffic in each interval.
function findStays(inside, intervals) {
  const { edges } = intervals;
  const stays = intervals.bounds.map(() => ({ kinds: new Map(), stopped: new Set(), timeSpent: 0, timeStopped: 0 }));
  for (const row of inside) {
    const first = slotHolding(intervals, marks.time[row]), last = Math.max(slotEnding(intervals, marks.until[row]), first);
    for (let slot = first; slot <= last; slot++) {
      const stay = stays[slot], spent = Math.min(marks.until[row], edges[slot + 1]) - Math.max(marks.time[row], edges[slot]);
      stay.kinds.set(marks.id[row], classOf(row));
      stay.timeSpent += spent;
      if (!marks.stopped[row]) continue;
      stay.stopped.add(marks.id[row]);
      stay.timeStopped += spent;
    }
  }
  return stays;
}

// Returns the axis that some steps lie along. Angles are doubled, so that opposite ways agree.
function commonAxis(steps) {
  const angle = Math.atan2(sum(steps.map(([x, y]) => 2 * x * y)), sum(steps.map(([x, y]) => x * x - y * y))) / 2;
  return [Math.cos(angle), Math.sin(angle)];
}

// Returns the axis along which the vehicles that stop in a zone pass through it, or else that of its longest side.
function lanesOf(points, inside) {
  const visits = new Map();
  for (const row of inside) {
    if (!visits.has(marks.id[row])) visits.set(marks.id[row], { first: row });
    const visit = visits.get(marks.id[row]);
    visit.last = row;
    visit.stops ||= marks.stopped[row];
  }
  const passages = [...visits.values()].filter(({ stops }) => stops)
    .map(({ first, last }) => [marks.plane_x, marks.plane_y].map((column) => column[last] - column[first]))
    .filter((step) => Math.hypot(...step) * report.plane_gsd > report.car_metres);
  const [[x1, y1], [x2, y2]] = sidesOf(points).reduce((longest, side) => (distance(...side) > distance(...longest) ? side : longest));
  return commonAxis(passages.length ? passages : [[x2 - x1, y2 - y1]]);
}

// Returns, for each of `moments`, how many are present and standing, and the queue's length: NaN without a scale.
function findQueue({ points }, inside) {
  const filled = (value) => moments.map(() => value), [cos, sin] = lanesOf(points, inside);
  const present = filled(0), standing = filled(0), front = filled(-Infinity), back = filled(Infinity);
  for (const row of inside) {
    const [first, stop] = [marks.time, marks.until].map((column) => Math.ceil(column[row]) - moments[0]);
    const along = (marks.plane_x[row] * cos + marks.plane_y[row] * sin) * report.plane_gsd;
    for (let moment = Math.max(first, 0); moment < Math.min(stop, moments.length); moment++) {
      present[moment]++;
      if (!marks.stopped[row]) continue;
      standing[moment]++;
      front[moment] = Math.max(front[moment], along + marks.metres[row] / 2);
      back[moment] = Math.min(back[moment], along - marks.metres[row] / 2);
    }
  }
  const metres = standing.map((count, moment) => (!report.plane_gsd ? NaN : count ? front[moment] - back[moment] : 0));
  return { present, standing, metres };
}
