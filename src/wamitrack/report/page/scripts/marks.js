// The vehicles over the footage: each as its outline where it has a size, and otherwise as a ring.
"use strict";

// On screen, no mark is smaller than this radius, and one with a smaller radius than the second has no id.
const LEAST_MARK_PX = 2.5;
const LEAST_LABELLED_PX = 20;
// A ring's radius, as a share of a car's length.
const RING_SHARE = 0.7;

const hasSize = (table, row) => Number.isFinite(table.length?.[row]);
const isStanding = (row) => (marks.stopped ? marks.stopped[row] : !marks.moving[row]);

// Returns the corners in the frame's pixels: the first two are at one end, and the last two at the other.
function cornersOf(table, row) {
  const angle = (table.angle[row] * Math.PI) / 180, sin = Math.sin(angle), cos = Math.cos(angle);
  return [[1, -1], [1, 1], [-1, 1], [-1, -1]].map(([end, side]) => {
    const along = (end * table.length[row]) / 2, across = (side * table.width[row]) / 2;
    return [table.x[row] + along * sin + across * cos, table.y[row] - along * cos + across * sin];
  });
}

const markRadius = (table, row) => (hasSize(table, row) ? table.length[row] / 2 : report.length * RING_SHARE);

function styleOf(row) {
  if (state.layer === "verdicts") return STYLES[verdictOf(row)];
  if (marks.lost?.[row]) return STYLES.lost;
  return { colour: classColour(classOf(row)), shape: "ring", solid: isStanding(row), dashed: marks.filled?.[row] };
}

function drawMarks() {
  if (state.layer !== "marks" && state.layer !== "verdicts") return;
  const frameToScreen = toScreen(frameToView()), zoom = zoomFactor(), batches = new Map(), labels = [];
  function pathFor(style) {
    const key = [style.colour, !!style.solid, !!style.dashed].join();
    if (!batches.has(key)) batches.set(key, { style, path: new Path2D() });
    return batches.get(key).path;
  }
  function add(table, row, style) {
    const centre = project(frameToScreen, table.x[row], table.y[row]), radius = markRadius(table, row) * zoom;
    if (!isOnScreen(centre, radius)) return;
    // Errors keep their own shapes, which tell them apart without colour.
    const isError = style === STYLES.alarm || style === STYLES.miss;
    const isOutlined = hasSize(table, row) && radius > LEAST_MARK_PX && (report.followed || !isError);
    const corners = isOutlined && projectAll(frameToScreen, cornersOf(table, row));
    if (corners) addPolygon(pathFor(style), corners);
    else addShape(pathFor(style), style.shape, centre, Math.max(radius, LEAST_MARK_PX));
    if (!table.id || !(report.followed || radius > LEAST_LABELLED_PX)) return;
    const top = corners ? middleOf(corners.toSorted((a, b) => a[1] - b[1]).slice(0, 2)) : [centre[0], centre[1] - radius];
    labels.push({ id: table.id[row], top, colour: style.colour });
  }
  for (const row of rowsIn(marks, state.index).filter(isShown)) add(marks, row, styleOf(row));
  if (state.layer === "verdicts") {
    for (const row of rowsIn(truth, state.index)) {
      if (!isFound(row) || report.followed) add(truth, row, isFound(row) ? STYLES.truth : STYLES.miss);
    }
    for (const row of rowsIn(ignored, state.index)) {
      addPolygon(pathFor(STYLES.ignored), projectAll(frameToScreen, cornersOf(ignored, row)));
    }
  }
  for (const { style, path } of batches.values()) stroke(context, path, style);
  for (const { id, top, colour } of labels) drawLabel(context, String(id), top, { size: 9, colour });
}
