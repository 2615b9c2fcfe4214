// The lines and zones over the footage, with their names and figures.
"use strict";

const PLACE_COLOURS = { lines: "#FFFFFF", zones: "#F0E442" };
// On screen: how far from a line the totals of its two directions are, and how far a name is from its point.
const TOTAL_PX = 25;
const NAME_OFFSET_PX = 22;
// A longer name is cut short over the picture.
const LONGEST_LABEL = 28;

function drawLine([start, end], place) {
  const path = new Path2D(), length = distance(start, end), [x, y] = middleOf([start, end]);
  const [alongX, alongY] = [0, 1].map((axis) => (end[axis] - start[axis]) / length);
  const at = (across, along = 0) => [x - across * alongY + along * alongX, y + across * alongX + along * alongY];
  path.moveTo(...start);
  path.lineTo(...end);
  for (const way of [-1, 1]) addPolygon(path, [at(way * 5, -4), at(way * 10), at(way * 5, 4)]);
  stroke(context, path, { colour: PLACE_COLOURS.lines, width: 2 });
  measure("lines", place).totals.forEach((total, direction) => {
    drawLabel(context, formatNumber(total), at(direction ? TOTAL_PX : -TOTAL_PX), { colour: DARK, plate: PLACE_COLOURS.lines });
  });
}

function drawZone(points) {
  const path = new Path2D();
  addPolygon(path, points);
  context.fillStyle = `${PLACE_COLOURS.zones}22`;
  context.fill(path);
  stroke(context, path, { colour: PLACE_COLOURS.zones, width: 2 });
}

// A name goes beside the highest point that is on screen, and stays inside the picture.
function drawName(kind, place, points) {
  const [anchor] = points.filter((point) => isOnScreen(point)).sort((a, b) => a[1] - b[1]);
  const [x, y] = anchor ?? middleOf(points), letters = [...labelOf(kind, place)];
  if (!isOnScreen([x, y])) return;
  const text = letters.length > LONGEST_LABEL ? `${letters.slice(0, LONGEST_LABEL).join("")}…` : letters.join("");
  const margin = 4 * text.length + 8, inside = Math.max(margin, Math.min(x, map.getSize().x - margin));
  const beside = y > 2 * NAME_OFFSET_PX ? y - NAME_OFFSET_PX : y + NAME_OFFSET_PX;
  drawLabel(context, text, [inside, beside], { colour: DARK, plate: PLACE_COLOURS[kind] });
}

function drawPlaces() {
  const shown = allPlaces().map((each) => ({ ...each, points: shownPoints(each) })).filter(({ points }) => points);
  for (const { kind, place, points } of shown) (kind === "lines" ? drawLine : drawZone)(points, place);
  for (const { kind, place, points } of shown) drawName(kind, place, points);
}
