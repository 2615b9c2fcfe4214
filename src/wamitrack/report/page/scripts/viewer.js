// The footage. Leaflet gives the gestures, and a canvas under it is drawn to match.
"use strict";

// From this zoom on, the footage's pixels are drawn as squares.
const UNSMOOTHED_ZOOM = 5;
// A vehicle that the view is sent to is at least so many pixels long on screen.
const CLOSE_LOOK_PX = 36;

const map = L.map("map", {
  crs: L.extend({}, L.CRS.Simple, { transformation: new L.Transformation(1, 0, 1, 0) }),
  minZoom: -8, maxZoom: 6, zoomSnap: 0, wheelPxPerZoomLevel: 90,
  zoomAnimation: false, zoomControl: false, attributionControl: false, keyboard: false, doubleClickZoom: false,
});
const canvas = byId("picture"), context = canvas.getContext("2d", { alpha: false });
const toLatLng = ([x, y]) => L.latLng(y, x);
// What is drawn over the footage, from the bottom up. Each draws in CSS pixels.
const painters = [];
let drawQueued = false, drawnIndex = null;

const zoomFactor = () => 2 ** map.getZoom();

// Returns the homography to the picture's CSS pixels, from whatever `toView` maps from.
function toScreen(toView) {
  const origin = map.containerPointToLatLng([0, 0]), zoom = zoomFactor();
  return multiply([zoom, 0, -origin.lng * zoom, 0, zoom, -origin.lat * zoom, 0, 0, 1], toView);
}

const planeAt = (point) => project(invert(toScreen(planeToView())), ...point);
const screenMiddle = () => [map.getSize().x / 2, map.getSize().y / 2];

function isOnScreen([x, y], margin = 0) {
  return x >= -margin && y >= -margin && x <= map.getSize().x + margin && y <= map.getSize().y + margin;
}

function tilesOf(index) {
  const { x, y } = map.getSize(), corners = projectAll(invert(toScreen(frameToView(index))), [[0, 0], [x, 0], [0, y], [x, y]]);
  return tilesInView(report.frames[index], corners, zoomFactor() * devicePixelRatio, loadCachedTile);
}

const isLoaded = (index) => tilesOf(index).every(({ tile }) => tile.settled);

function queueDraw() {
  if (!drawQueued) requestAnimationFrame(draw);
  drawQueued = true;
}

function draw() {
  drawQueued = false;
  const tiles = tilesOf(state.index);
  // The last frame stays up until the new one is in, so that stepping does not flicker.
  if (drawnIndex !== state.index && !isLoaded(state.index)) return;
  const size = map.getSize().multiplyBy(devicePixelRatio).round();
  if (canvas.width !== size.x || canvas.height !== size.y) Object.assign(canvas, { width: size.x, height: size.y });
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.fillStyle = "#000";
  context.fillRect(0, 0, map.getSize().x, map.getSize().y);
  context.imageSmoothingEnabled = zoomFactor() < UNSMOOTHED_ZOOM;
  drawTiles(context, tiles, toScreen(frameToView()));
  for (const paint of painters) paint();
  drawnIndex = state.index;
  canvas.dataset.frame = shownFrame().number;
}

function showWholeFrame() {
  const { left, top, width, height } = shownFrame().window;
  map.fitBounds([[left, top], [left + width, top + height]].map(toLatLng), { animate: false });
}

// Pauses on a frame, with one of its pixels in the middle, and brings the picture onto the screen.
function lookAt(index, point, zoom = Math.max(map.getZoom(), Math.log2(CLOSE_LOOK_PX / report.length))) {
  update({ index, playing: false });
  map.setView(toLatLng(project(frameToView(), ...point)), zoom, { animate: false });
  focusPicture();
}

function focusPicture() {
  byId("map").focus({ preventScroll: true });
  byId("viewer").scrollIntoView({ block: "nearest" });
}

function setUpViewer() {
  showWholeFrame();
  map.setMinZoom(map.getZoom() - 3);
  map.on("move zoom resize", queueDraw);
  new ResizeObserver(() => map.invalidateSize()).observe(byId("map"));
  byId("zoom-in").onclick = () => map.zoomIn();
  byId("zoom-out").onclick = () => map.zoomOut();
  byId("fit").onclick = showWholeFrame;
  watch(["index", "threshold", "stabilised", "layer", "vehicle", "site", "sketch", "drag"], queueDraw);
}
