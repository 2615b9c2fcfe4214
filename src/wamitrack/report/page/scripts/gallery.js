// The worst errors at the chosen least score, each as a strip of the frames around it.
"use strict";

// So many false alarms, and so many misses, can be looked through in a minute.
const ERRORS_OF_EACH_KIND = 12;
// The frames of a strip, in steps of the detector's clip from the error's own.
const STRIP_STEPS = [-2, -1, 0, 1, 2];
// Pixels a side for each of them.
const STRIP_CELL_PX = 128;

// Returns the rows that rank highest, and only one from each place.
function worstRows(table, isError, rank) {
  const chosen = [];
  let rows = Uint32Array.from(table.x.keys()).filter(isError);
  while (rows.length && chosen.length < ERRORS_OF_EACH_KIND) {
    const worst = rows.reduce((best, row) => (rank(row) > rank(best) ? row : best));
    chosen.push(worst);
    rows = rows.filter((row) => Math.hypot(table.x[row] - table.x[worst], table.y[row] - table.y[worst]) > report.truth.reach / 2);
  }
  return chosen;
}

// The surest false alarms, and then a spread of the misses.
function worstErrors() {
  const scattered = (row) => Math.imul(row + 1, 0x9e3779b1); // Fibonacci hashing
  const alarms = worstRows(marks, (row) => partners[row] === UNMATCHED && isShown(row), (row) => marks.score?.[row] ?? scattered(row));
  const misses = worstRows(truth, (row) => !isFound(row), scattered);
  const describe = (table, style) => (row) =>
    ({ style, index: indexOfRow(table, row), point: [table.x[row], table.y[row]], score: table.score?.[row] });
  return [...alarms.map(describe(marks, STYLES.alarm)), ...misses.map(describe(truth, STYLES.miss))];
}

// A cell stays on the error's ground. It is black where the footage ends, is cut or is unreadable.
async function drawStrip(strip, { style, index, point: [x, y] }) {
  const pen = strip.getContext("2d", { alpha: false }), own = report.frames[index];
  const side = STRIP_CELL_PX, zoom = side / (2 * report.truth.reach);
  for (const [slot, step] of STRIP_STEPS.entries()) {
    const frame = report.frames[index + step * report.truth.spacing], left = slot * side;
    if (frame?.segment !== own.segment || !strip.isConnected) continue;
    const fromOwn = [zoom, 0, left + side / 2 - x * zoom, 0, zoom, side / 2 - y * zoom, 0, 0, 1];
    const toStrip = [fromOwn, invert(own.to_plane), frame.to_plane].reduce(multiply);
    const corners = projectAll(invert(toStrip), [[left, 0], [left + side, 0], [left, side], [left + side, side]]);
    const tiles = tilesInView(frame, corners, zoom, loadTile), cell = new Path2D();
    await Promise.all(tiles.map(({ tile }) => tile.loading));
    cell.rect(left + 1, 0, side - 2, side);
    pen.save();
    pen.clip(cell);
    drawTiles(pen, tiles, toStrip);
    pen.restore();
  }
  const mark = new Path2D();
  addShape(mark, style.shape, [strip.width / 2, side / 2], side / 3.2);
  stroke(pen, mark, { ...style, width: 2 });
  strip.ariaBusy = false;
}

function setUpGallery() {
  const errorOf = new WeakMap();
  // A strip is drawn only once it comes into view, and one at a time, since each decodes several tiles.
  let drawing = Promise.resolve();
  const onScreen = new IntersectionObserver((entries) => {
    for (const { target } of entries.filter(({ isIntersecting }) => isIntersecting)) {
      onScreen.unobserve(target);
      drawing = drawing.then(() => drawStrip(target, errorOf.get(target)));
    }
  });
  function entry(error) {
    const { style, index, point, score } = error;
    const strip = element("canvas", { width: STRIP_STEPS.length * STRIP_CELL_PX, height: STRIP_CELL_PX, ariaBusy: true });
    const caption = `${style.label} in frame ${report.frames[index].number}` + (score === undefined ? "" : `, score ${score.toFixed(2)}`);
    errorOf.set(strip, error);
    onScreen.observe(strip);
    const onclick = () => {
      update({ layer: "verdicts" });
      lookAt(index, point);
    };
    return element("button", { onclick }, strip, element("span", {}, caption));
  }
  watch(["threshold"], () => {
    onScreen.disconnect();
    byId("gallery").replaceChildren(...worstErrors().map(entry));
  });
}
