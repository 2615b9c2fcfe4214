// The footage with its marks. Leaflet gives the gestures, and a canvas under it is drawn to match.
"use strict";

// Okabe-Ito colours, and a shape for each, so that none depends on colour alone.
const STYLES = {
  vehicle: { label: "Vehicle", colour: "#56B4E9", shape: "ring" },
  filled: { label: "Filled in", colour: "#56B4E9", shape: "ring", dashed: true },
  stationary: { label: "Stationary", colour: "#CC79A7", shape: "ring" },
  lost: { label: "Lost", colour: "#D55E00", shape: "square", dashed: true },
  hit: { label: "Hit", colour: "#56B4E9", shape: "ring" },
  alarm: { label: "False alarm", colour: "#D55E00", shape: "square" },
  miss: { label: "Miss", colour: "#F0E442", shape: "diamond" },
  truth: { label: "True box", colour: "#FFFFFF", shape: "square", dashed: true },
  excused: { label: "Not scored", colour: "#BBBBBB", shape: "ring", dashed: true },
  ignored: { label: "Ignored region", colour: "#BBBBBB", shape: "square", dashed: true },
};

const map = L.map("map", {
  crs: L.extend({}, L.CRS.Simple, { transformation: new L.Transformation(1, 0, 1, 0) }),
  minZoom: -8, maxZoom: 6, zoomSnap: 0, wheelPxPerZoomLevel: 90,
  zoomAnimation: false, attributionControl: false, keyboard: false, doubleClickZoom: false,
});
const canvas = element("canvas"), context = canvas.getContext("2d", { alpha: false });
byId("map").prepend(canvas);
const toLatLng = ([x, y]) => L.latLng(y, x);
const mapPictures = {};
let drawQueued = false, drawnIndex = null;

function styleOf(row) {
  if (verdicts) return verdicts[row] === HIT ? "hit" : verdicts[row] === FALSE_ALARM ? "alarm" : "excused";
  return marks.lost?.[row] ? "lost" : !marks.moving[row] ? "stationary" : marks.filled?.[row] ? "filled" : "vehicle";
}

// Functions between the device's pixels and whatever `toView` maps from.
function projection(toView) {
  const origin = map.containerPointToLatLng([0, 0]), zoom = 2 ** map.getZoom() * devicePixelRatio;
  const matrix = multiply([zoom, 0, -origin.lng * zoom, 0, zoom, -origin.lat * zoom, 0, 0, 1], toView);
  const back = invert(matrix), { width, height } = canvas;
  return {
    zoom,
    matrix,
    corners: [[0, 0], [width, 0], [0, height], [width, height]].map((corner) => project(back, ...corner)),
    toScreen: (x, y) => project(matrix, x, y),
  };
}

function tilesOf(index) {
  const { corners, zoom } = projection(frameToView(index));
  return tilesInView(report.frames[index], corners, zoom, queueDraw);
}
const isLoaded = (index) => tilesOf(index).every(({ tile }) => tile.settled);

function queueDraw() {
  if (!drawQueued) requestAnimationFrame(draw);
  drawQueued = true;
}

function draw() {
  drawQueued = false;
  const size = map.getSize().multiplyBy(devicePixelRatio).round();
  if (canvas.width !== size.x || canvas.height !== size.y) Object.assign(canvas, { width: size.x, height: size.y });
  const tiles = tilesOf(state.index), view = projection(frameToView());
  // The last frame stays up until the new one is in, so that stepping does not flicker.
  if (drawnIndex !== state.index && !isLoaded(state.index)) return;
  context.fillStyle = "#000";
  context.fillRect(0, 0, size.x, size.y);
  context.imageSmoothingEnabled = view.zoom < 5 * devicePixelRatio;
  for (const { tile, x, y, step } of tiles) {
    if (tile.whole) drawWarped(context, tile.image, x, y, step, view.matrix);
  }
  if (shownMap()) drawTrafficMap(shownMap());
  if (state.vehicle !== null) drawTrajectory();
  if (state.layer === "marks") drawMarks(view);
  drawnIndex = state.index;
  canvas.dataset.frame = report.frames[drawnIndex].number;
}

const shownMap = () => report.maps[shownFrame().segment]?.[state.layer];

function drawTrafficMap({ file, edges: [left, top, right] }) {
  const image = (mapPictures[file] ??= element("img", { src: file, onload: queueDraw }));
  context.fillStyle = "#0007";
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.imageSmoothingEnabled = true;
  if (image.naturalWidth) drawWarped(context, image, left, top, (right - left) / image.naturalWidth, projection(planeToView()).matrix);
}

function outline(path, shape, x, y, across, down = across) {
  if (shape === "ring") {
    path.moveTo(x + across, y);
    path.arc(x, y, across, 0, 2 * Math.PI);
  } else if (shape === "square") {
    path.rect(x - across, y - down, 2 * across, 2 * down);
  } else {
    const tip = 1.3 * across;
    path.moveTo(x - tip, y);
    for (const [u, v] of [[0, -tip], [tip, 0], [0, tip], [-tip, 0]]) path.lineTo(x + u, y + v);
  }
}

function stroke(target, path, { colour, dashed }) {
  Object.assign(target, { strokeStyle: colour, lineWidth: 1.5 * devicePixelRatio });
  target.setLineDash(dashed ? [4, 3] : []);
  target.stroke(path);
}

function drawMarks({ toScreen, zoom }) {
  const radius = Math.max(report.length * 0.9 * zoom, 2.5 * devicePixelRatio), paths = {};
  Object.assign(context, { font: `${11 * devicePixelRatio}px system-ui, sans-serif`, fillStyle: "#fff" });
  const add = (table, row, style) => {
    const [x, y] = toScreen(table.x[row], table.y[row]), boxed = report.followed && table.width;
    const [across, down] = boxed ? [table.width[row] * zoom / 2, table.height[row] * zoom / 2] : [radius, radius];
    if (x < -across || y < -down || x > canvas.width + across || y > canvas.height + down) return;
    outline((paths[style] ??= new Path2D()), boxed ? "square" : STYLES[style].shape, x, y, across, down);
    if (table.id && (boxed || radius > 13 * devicePixelRatio)) context.fillText(table.id[row], x + across, y - down);
  };
  for (let row = marks.starts[state.index]; row < marks.starts[state.index + 1]; row++) {
    if (isShown(row)) add(marks, row, styleOf(row));
  }
  for (let row = truth?.starts[state.index]; truth && row < truth.starts[state.index + 1]; row++) {
    if (!isFound(row) || report.followed) add(truth, row, isFound(row) ? "truth" : "miss");
  }
  for (let row = ignored?.starts[state.index]; ignored && row < ignored.starts[state.index + 1]; row++) {
    const path = (paths.ignored ??= new Path2D()), left = ignored.left[row] - 0.5, top = ignored.top[row] - 0.5;
    const right = left + ignored.width[row], bottom = top + ignored.height[row];
    path.moveTo(...toScreen(left, top));
    for (const corner of [[right, top], [right, bottom], [left, bottom], [left, top]]) path.lineTo(...toScreen(...corner));
  }
  for (const [style, path] of Object.entries(paths)) stroke(context, path, STYLES[style]);
}

// A canvas passes over a point that is NaN, as those with no place on the plane or in the view are.
function drawTrajectory() {
  const { toScreen } = projection(planeToView()), path = new Path2D(), here = rowOfVehicle();
  const at = (row) => toScreen(marks.plane_x[row], marks.plane_y[row]);
  for (const row of state.vehicle.rows) if (marks.segment[row] === shownFrame().segment) path.lineTo(...at(row));
  if (here !== undefined) outline(path, "ring", ...at(here), 3 * devicePixelRatio);
  stroke(context, path, { colour: "#fff" });
}

const rowOfVehicle = () => state.vehicle.rows.find((row) => row >= marks.starts[state.index] && row < marks.starts[state.index + 1]);

function selectVehicleAt({ lat, lng }) {
  const [x, y] = project(invert(frameToView()), lng, lat);
  let nearest = null, least = Infinity;
  for (let row = marks.starts[state.index]; row < marks.starts[state.index + 1]; row++) {
    const distance = Math.hypot(marks.x[row] - x, marks.y[row] - y);
    const reach = Math.max(report.length, 12 / 2 ** map.getZoom(), (marks.width?.[row] ?? 0) / 2);
    if (isShown(row) && distance < Math.min(reach, least)) [nearest, least] = [row, distance];
  }
  const rows = marks.id && nearest !== null ? marks.order.filter((row) => marks.id[row] === marks.id[nearest]) : [nearest];
  update({ vehicle: nearest === null ? null : { rows } });
}

function lookAt(index, x, y) {
  update({ index });
  map.setView(toLatLng(project(frameToView(), x, y)), Math.max(map.getZoom(), Math.log2(36 / report.length)), { animate: false });
}

{
  const { left, top, width, height } = report.frames[0].window;
  map.fitBounds([[left, top], [left + width, top + height]].map(([x, y]) => toLatLng(project(frameToView(), x, y))));
  map.setMinZoom(map.getZoom() - 3);
  map.on("move zoom resize", queueDraw);
  watch(["index", "threshold", "stabilised", "layer", "vehicle"], queueDraw);
}
