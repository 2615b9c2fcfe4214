// The tables of `wamitrack count`, with its files' rows and columns (counting/line_tables.py and zone_tables.py).
"use strict";

// A pass over all the rows is made once for each shape, and is kept for as long as undoing could bring it back.
const measurements = new WeakMap();

function measure(kind, place) {
  if (!measurements.has(place.points)) {
    const placed = onPlane(place), shares = shareInView(kind, placed);
    const traffic = (kind === "lines" ? measureLine : measureZone)(placed);
    const isUnseen = !traffic.vehicles && !!shares?.length && !shares.some(Boolean);
    measurements.set(place.points, { ...traffic, shares, isUnseen });
  }
  return measurements.get(place.points);
}

function measureLine(line) {
  const all = findCrossings(line), crossings = all.filter(({ guessed }) => !guessed);
  const totals = [0, 1].map((way) => crossings.filter(({ direction }) => direction === way).length);
  return { crossings, totals, vehicles: crossings.length, guessed: all.length - crossings.length };
}

function measureZone(zone) {
  const inside = rowsInside(zone);
  return { inside, queue: findQueue(zone, inside), vehicles: new Set(Array.from(inside, (row) => marks.id[row])).size };
}

const countedPlaces = (kind) => state.site[kind].filter((place) => !onPlane(place).problem);
const rounded = (value, decimals) => (Number.isFinite(value) ? +value.toFixed(decimals) : null);

function classCells(prefix, kinds) {
  const counts = report.classes.map(() => 0);
  for (const kind of kinds) counts[kind]++;
  return Object.fromEntries(report.classes.map((name, kind) => [`${prefix}_${name}`, counts[kind]]));
}

// In order of vehicle, time and line.
function allCrossings() {
  const crossings = countedPlaces("lines").flatMap((place, line) => measure("lines", place).crossings.map((each) => ({ ...each, line })));
  return crossings.sort((a, b) => a.id - b.id || a.time - b.time || a.line - b.line);
}

function countRows(intervals) {
  const lines = countedPlaces("lines"), isEverUnseen = lines.some((line) => measure("lines", line).shares?.includes(0));
  return lines.flatMap((line) => {
    const { crossings, shares } = measure("lines", line), percents = isEverUnseen && percentByInterval(shares, intervals);
    const groups = Map.groupBy(crossings, ({ direction, time }) => `${direction},${slotHolding(intervals, time)}`);
    return directionsOf(line.points).flatMap((direction, way) => intervals.bounds.map((bounds, slot) => {
      const chosen = groups.get(`${way},${slot}`) ?? [];
      return {
        line: line.name,
        direction,
        ...bounds,
        count: chosen.length,
        [`mean_speed_${report.units.speed}`]: rounded(meanOfKnown(chosen.map(({ speed }) => speed)), 2),
        ...classCells("count", chosen.map(({ kind }) => kind)),
        ...intervals.clock_bounds[slot],
        ...(percents && { in_view_percent: rounded(percents[slot], 1) }),
      };
    }));
  });
}

// Each movement is a pair of crossings: from one line to the vehicle's next, or from its first to its last.
const crossingsByVehicle = () => [...Map.groupBy(allCrossings(), ({ id }) => id).values()];
const findTurns = () => crossingsByVehicle().flatMap((own) => own.slice(1).map((end, n) => [own[n], end]));
const findTrips = () => crossingsByVehicle().filter((own) => own.length > 1).map((own) => [own[0], own.at(-1)]);

function movementRows(movements, intervals) {
  const lines = countedPlaces("lines");
  const groups = Map.groupBy(movements, ([start, end]) => `${start.line},${end.line},${slotHolding(intervals, start.time)}`);
  return lines.flatMap((source, from) => lines.flatMap((target, to) => intervals.bounds.flatMap((bounds, slot) => {
    const kinds = (groups.get(`${from},${to},${slot}`) ?? []).map(([{ kind }]) => kind);
    const cells = { ...bounds, count: kinds.length, ...classCells("count", kinds), ...intervals.clock_bounds[slot] };
    return from === to && !kinds.length ? [] : { from_line: source.name, to_line: target.name, ...cells };
  })));
}

const crossingsInTime = () => allCrossings().sort((a, b) => a.time - b.time);

function crossingRows() {
  const lines = countedPlaces("lines");
  return crossingsInTime().map(({ id, kind, line, direction, time, speed }) => ({
    vehicle: id,
    class: report.classes[kind] ?? null,
    line: lines[line].name,
    direction: directionsOf(lines[line].points)[direction],
    [`time_${TIME_UNIT}`]: rounded(time, 3),
    [`speed_${report.units.speed}`]: rounded(speed, 2),
    ...clockCell(time),
  }));
}

// Where the camera did not see a zone, its figures are unknown, and not 0.
function asSeen(figures, percent, hasVehicles) {
  if (percent === undefined) return figures;
  const known = percent !== 0 || hasVehicles ? figures : Object.fromEntries(Object.keys(figures).map((name) => [name, null]));
  return { ...known, in_view_percent: rounded(percent, 1) };
}

function zoneRows(intervals) {
  return countedPlaces("zones").flatMap((zone) => {
    const { inside, queue, shares } = measure("zones", zone), percents = shares && percentByInterval(shares, intervals);
    const [standing, metres] = [queue.standing, queue.metres].map((values) => byInterval(values, intervals));
    return findStays(inside, intervals).map(({ kinds, stopped, timeSpent, timeStopped }, slot) => {
      const figures = {
        vehicles: kinds.size,
        stopped_vehicles: stopped.size,
        [`time_spent_${TIME_UNIT}`]: rounded(timeSpent, 2),
        [`time_stopped_${TIME_UNIT}`]: rounded(timeStopped, 2),
        longest_queue: rounded(greatest(standing[slot]), 0),
        longest_queue_m: rounded(greatest(metres[slot]), 1),
        ...classCells("vehicles", kinds.values()),
      };
      return { zone: zone.name, ...intervals.bounds[slot], ...asSeen(figures, percents?.[slot], kinds.size), ...intervals.clock_bounds[slot] };
    });
  });
}

function queueRows() {
  return countedPlaces("zones").flatMap((zone) => {
    const { queue: { present, standing, metres }, shares } = measure("zones", zone);
    return moments.map((time, n) => {
      const figures = { present: present[n], standing: standing[n], queue_m: rounded(metres[n], 1) };
      return { zone: zone.name, [`time_${TIME_UNIT}`]: time, ...asSeen(figures, shares ? 100 * shares[n] : undefined, present[n]), ...clockCell(time) };
    });
  });
}

const SURVEY_TABLES = {
  counts: () => countRows(chosenIntervals()),
  turns: () => movementRows(findTurns(), chosenIntervals()),
  origins: () => movementRows(findTrips(), chosenIntervals()),
  crossings: crossingRows,
  zones: () => zoneRows(chosenIntervals()),
  queues: queueRows,
};
