// The lines and zones over the footage, with their names and figures.
"use strict";

const PLACE_COLOURS = { lines: "#FFFFFF", zones: "#F0E442" };
// On screen: how far from a line the totals of its two directions are, and the gap from a place to its name.
const TOTAL_PX = 25;
const NAME_GAP_PX = { lines: 10, zones: 24 };
// About the size of a total, or of the handle on a line's end.
const SPOT_PX = 18;
// A longer name is cut short over the picture.
const LONGEST_LABEL = 28;

// Each direction's arrow and total are where its traffic crosses. Returns the totals' points.
function drawLine([start, end], place) {
  const path = new Path2D(), length = distance(start, end), { crossings, totals } = measure("lines", place);
  const [alongX, alongY] = [0, 1].map((axis) => (end[axis] - start[axis]) / length);
  path.moveTo(...start);
  path.lineTo(...end);
  const points = [-1, 1].map((way, direction) => {
    const shares = crossings.filter((each) => each.direction === direction).map(({ share }) => share);
    const middle = length * (shares.length ? sum(shares) / shares.length : 0.5);
    const at = (across, along) => [start[0] - way * across * alongY + along * alongX, start[1] + way * across * alongX + along * alongY];
    addPolygon(path, [at(5, middle - 4), at(10, middle), at(5, middle + 4)]);
    return at(TOTAL_PX, middle);
  });
  stroke(context, path, { colour: PLACE_COLOURS.lines, width: 2 });
  totals.forEach((total, direction) => drawLabel(context, formatNumber(total), points[direction], { colour: DARK, plate: PLACE_COLOURS.lines }));
  return points;
}

function drawZone(points) {
  const path = new Path2D();
  addPolygon(path, points);
  context.fillStyle = `${PLACE_COLOURS.zones}18`;
  context.fill(path);
  stroke(context, path, { colour: PLACE_COLOURS.zones, width: 2 });
}

// Returns how many stand in a zone, and the length of their queue, at the shown frame's whole second.
function describeQueue(zone) {
  const [row] = rowsIn(marks, state.index), { standing, metres } = measure("zones", zone).queue;
  const moment = Math.max(Math.floor(marks.time[row]) - moments[0], 0);
  if (!standing[moment]) return "";
  return `: ${formatNumber(standing[moment])} standing${report.plane_gsd ? `, ${formatNumber(metres[moment])} m` : ""}`;
}

// Returns the spots for a name that reaches so far from its middle, the best first: above or below a zone's
// longest sides, and then around its corners or a line's ends.
function spotsFor(kind, points, [across, down]) {
  const middle = middleOf(points), screen = [map.getSize().x, map.getSize().y];
  const sides = kind === "zones" ? sidesOf(points).toSorted((a, b) => distance(...b) - distance(...a)) : [];
  const anchors = [...sides.map(middleOf), ...points.toSorted((a, b) => a[1] - b[1])].filter((point) => isOnScreen(point));
  const around = ([x, y]) => [[x, y + (y > middle[1] ? down : -down)], [x + (x > middle[0] ? across : -across), y]];
  const inside = (spot) => [across, down].map((reach, axis) => Math.max(reach, Math.min(spot[axis], screen[axis] - reach)));
  return (anchors.length || !isOnScreen(middle) ? anchors : [middle]).flatMap(around).map(inside);
}

// A name keeps clear of the boxes in `taken` if it can, and adds its own. A box is its middle and its size.
function drawName(kind, place, points, taken) {
  const letters = [...labelOf(kind, place)];
  const name = letters.length > LONGEST_LABEL ? `${letters.slice(0, LONGEST_LABEL).join("")}…` : letters.join("");
  const text = kind === "zones" ? name + describeQueue(place) : name, size = prepareLabel(context, text);
  const spots = spotsFor(kind, points, size.map((side) => side / 2 + NAME_GAP_PX[kind]));
  const isFree = (spot) => taken.every(([other, sides]) => [0, 1].some((axis) => 2 * Math.abs(other[axis] - spot[axis]) > size[axis] + sides[axis]));
  const spot = spots.find(isFree) ?? spots[0];
  if (!spot) return;
  drawLabel(context, text, spot, { colour: DARK, plate: PLACE_COLOURS[kind] });
  taken.push([spot, size]);
}

function drawPlaces() {
  const shown = allPlaces().map((each) => ({ ...each, points: shownPoints(each) })).filter(({ points }) => points);
  for (const { kind, points } of shown) if (kind === "zones") drawZone(points);
  const spots = shown.flatMap(({ kind, place, points }) => (kind === "lines" ? [...points, ...drawLine(points, place)] : []));
  const taken = spots.map((spot) => [spot, [SPOT_PX, SPOT_PX]]);
  for (const { kind, place, points } of shown) drawName(kind, place, points, taken);
}
