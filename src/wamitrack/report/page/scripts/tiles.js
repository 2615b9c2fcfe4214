// Loading a frame's tiles, and drawing them through its homography.
"use strict";

// Decoded tiles are up to 4 MB each, so no more than this many are kept.
const MOST_TILES = 160;
// A canvas has no perspective, so a picture is drawn in pieces, each within so many pixels of its place.
const PIECE_ERROR_PX = 0.75;
// Pieces overlap by so many pixels on screen, or hairlines would show between them.
const OVERLAP_PX = 1.5;
// A picture is halved into pieces no more often than this, which ends the splitting at the horizon.
const MOST_SPLITS = 10;
const tileCache = new Map();

// It is `settled` once `loading` has ended, and `whole` if that gave a picture.
function loadTile(name) {
  const tile = { image: element("img", { src: `tiles/${name}.jpg` }), settled: false, whole: false };
  tile.loading = tile.image.decode().then(() => (tile.whole = true), () => {}).then(() => (tile.settled = true));
  tile.image.onerror = () => announce("Part of the footage is missing. Unpack or copy the whole of the report's folder.");
  return tile;
}

function loadCachedTile(name) {
  let tile = tileCache.get(name);
  tileCache.delete(name);
  if (!tile) {
    tile = loadTile(name);
    tile.loading.then(queueDraw);
  }
  tileCache.set(name, tile);
  if (tileCache.size > MOST_TILES) tileCache.delete(tileCache.keys().next().value);
  return tile;
}

// `corners` are those of the screen, in the frame's pixels; `zoom` is device pixels for each of those.
function tilesInView(frame, corners, zoom, load) {
  if (!frame.levels) return []; // it was unreadable
  const level = Math.max(0, Math.min(frame.levels - 1, Math.floor(-Math.log2(zoom) + 0.3)));
  const { left, top, width, height } = frame.window, span = report.tile * 2 ** level, tiles = [];
  const range = (axis, start, size) => {
    const at = corners.map((corner) => Math.floor((corner[axis] - start + 0.5) / span)), last = Math.ceil(size / span) - 1;
    return corners.every(isPoint) ? [Math.max(Math.min(...at), 0), Math.min(Math.max(...at), last)] : [0, last];
  };
  const [firstColumn, lastColumn] = range(0, left, width), [firstRow, lastRow] = range(1, top, height);
  const add = (level, column, row) => tiles.push({
    tile: load(`${frame.number}/${level}-${column}-${row}`),
    step: 2 ** level, x: left - 0.5 + column * span, y: top - 0.5 + row * span,
  });
  if (level < frame.levels - 1) add(frame.levels - 1, 0, 0); // shows until the finer ones are in
  for (let row = firstRow; row <= lastRow; row++) {
    for (let column = firstColumn; column <= lastColumn; column++) add(level, column, row);
  }
  return tiles;
}

function drawTiles(context, tiles, toCanvas) {
  for (const { tile, x, y, step } of tiles) if (tile.whole) drawWarped(context, tile.image, x, y, step, toCanvas);
}

// Draws a picture whose top-left corner is at (x, y), and whose pixels are `step` wide, through a homography.
function drawWarped(context, image, x, y, step, toCanvas) {
  const base = context.getTransform(), screen = context.canvas;
  const warp = [[base.a, 0, 0, 0, base.d, 0, 0, 0, 1], toCanvas, [step, 0, x, 0, step, y, 0, 0, 1]].reduce(multiply);
  const outsides = [([u]) => u < 0, ([, v]) => v < 0, ([u, , w]) => u > screen.width * w, ([, v, w]) => v > screen.height * w];

  function drawPiece(left, top, width, height, splits) {
    const corners = [[left, top], [left + width, top], [left, top + height], [left + width, top + height]];
    if (outsides.some((isOutside) => corners.every((corner) => isOutside(homogeneous(warp, ...corner))))) return;
    const [origin, right, below, opposite] = corners.map((corner) => project(warp, ...corner));
    const middle = project(warp, left + width / 2, top + height / 2);
    const error = Math.hypot(...[0, 1].flatMap((axis) => [
      right[axis] + below[axis] - origin[axis] - opposite[axis], (right[axis] + below[axis]) / 2 - middle[axis],
    ]));
    if (!(error <= PIECE_ERROR_PX) && splits < MOST_SPLITS) {
      for (const u of [left, left + width / 2]) for (const v of [top, top + height / 2]) drawPiece(u, v, width / 2, height / 2, splits + 1);
    } else if (Number.isFinite(error)) {
      const across = [0, 1].map((axis) => (right[axis] - origin[axis]) / width);
      const down = [0, 1].map((axis) => (below[axis] - origin[axis]) / height);
      const w = Math.min(width + OVERLAP_PX / Math.hypot(...across), image.naturalWidth - left);
      const h = Math.min(height + OVERLAP_PX / Math.hypot(...down), image.naturalHeight - top);
      context.setTransform(...across, ...down, ...origin);
      context.drawImage(image, left, top, w, h, 0, 0, w, h);
    }
  }
  drawPiece(0, 0, image.naturalWidth, image.naturalHeight, 0);
  context.setTransform(base);
}
