// Loading a frame's tiles, and drawing them through its homography.
"use strict";

// Decoded tiles are up to 4 MB each, so no more than this many are kept.
const MOST_TILES = 160;
// A canvas has no perspective, so a tile is drawn in pieces no wider than this on screen.
const PIECE_PX = 400;
const tileCache = new Map();

function loadTile(name, onLoad) {
  let tile = tileCache.get(name);
  tileCache.delete(name);
  if (!tile) {
    tile = { image: element("img", { src: `tiles/${name}.jpg` }), settled: false, whole: false };
    tile.image.decode().then(() => (tile.whole = true), () => {}).then(() => { tile.settled = true; onLoad(); });
  }
  tileCache.set(name, tile);
  if (tileCache.size > MOST_TILES) tileCache.delete(tileCache.keys().next().value);
  return tile;
}

// `corners` are those of the screen, in the frame's pixels; `zoom` is device pixels for each of those.
function tilesInView(frame, corners, zoom, onLoad) {
  const level = Math.max(0, Math.min(frame.levels - 1, Math.floor(-Math.log2(zoom) + 0.3)));
  const { left, top, width, height } = frame.window, span = report.tile * 2 ** level, tiles = [];
  const range = (axis, start, size) => {
    const at = corners.map((corner) => Math.floor((corner[axis] - start + 0.5) / span));
    return [Math.max(Math.min(...at), 0), Math.min(Math.max(...at), Math.ceil(size / span) - 1)];
  };
  const [firstColumn, lastColumn] = range(0, left, width), [firstRow, lastRow] = range(1, top, height);
  const add = (level, column, row) => tiles.push({
    tile: loadTile(`${frame.number}/${level}-${column}-${row}`, onLoad),
    step: 2 ** level, x: left - 0.5 + column * span, y: top - 0.5 + row * span,
  });
  if (level < frame.levels - 1) add(frame.levels - 1, 0, 0); // shows until the finer ones are in
  for (let row = firstRow; row <= lastRow; row++) {
    for (let column = firstColumn; column <= lastColumn; column++) add(level, column, row);
  }
  return tiles;
}

// Draws a picture whose top-left corner is at (x, y), and whose pixels are `step` wide, through `toScreen`.
function drawWarped(context, image, x, y, step, toScreen, corners, zoom, overlap = 1) {
  const piece = Math.max(Math.ceil(PIECE_PX / (zoom * step)), 8), { naturalWidth: width, naturalHeight: height } = image;
  const range = (axis, start, size) => {
    const at = corners.map((corner) => (corner[axis] - start) / step);
    return [Math.max(Math.floor(Math.min(...at) / piece) * piece, 0), Math.min(Math.max(...at), size)];
  };
  const [firstU, lastU] = range(0, x, width), [firstV, lastV] = range(1, y, height);
  for (let v = firstV; v < lastV; v += piece) {
    for (let u = firstU; u < lastU; u += piece) {
      const at = (du, dv) => toScreen(x + (u + du) * step, y + (v + dv) * step);
      const origin = at(0, 0), across = at(piece, 0), down = at(0, piece);
      context.setTransform(
        (across[0] - origin[0]) / piece, (across[1] - origin[1]) / piece,
        (down[0] - origin[0]) / piece, (down[1] - origin[1]) / piece, ...origin,
      );
      // Opaque pieces overlap a little, or hairlines would show between them.
      const w = Math.min(piece + overlap, width - u), h = Math.min(piece + overlap, height - v);
      context.drawImage(image, u, v, w, h, 0, 0, w, h);
    }
  }
  context.resetTransform();
}
