// The maps of density and speed, which `traffic_maps.py` drew.
"use strict";

// Of a map's pictures, the finest is drawn whose cells are at least so many pixels on screen.
const LEAST_CELL_PX = 2;
const mapPictures = {};

const shownMap = () => report.maps[shownFrame().segment]?.[state.layer];

function drawTrafficMap() {
  if (!shownMap()) return;
  const { files, origin, cell } = shownMap(), planeToScreen = toScreen(planeToView());
  const [x, y] = screenMiddle(), cellsInPixel = distance(planeAt([x, y]), planeAt([x + 1, y])) / cell;
  const level = Math.max(0, Math.min(files.length - 1, Math.ceil(Math.log2(LEAST_CELL_PX * cellsInPixel)) || 0));
  const image = (mapPictures[files[level]] ??= element("img", { src: files[level], onload: queueDraw }));
  context.fillStyle = "#0008";
  context.fillRect(0, 0, map.getSize().x, map.getSize().y);
  context.imageSmoothingEnabled = true;
  if (image.naturalWidth) drawWarped(context, image, ...origin, cell * 2 ** level, planeToScreen);
}

function setUpTrafficMaps() {
  watch(["layer", "index"], () => {
    const shown = shownMap();
    byId("scale").hidden = !shown;
    if (!shown) return;
    const density = report.gsd ? [shown.top / 100 / report.gsd ** 2, "vehicles a hectare"] : [shown.top, "vehicles a megapixel"];
    const [top, unit] = state.layer === "speed" ? [shown.top, SPEED_UNIT] : density;
    byId("ramp").style.background = `linear-gradient(to right, ${shown.colours})`;
    byId("top").textContent = `${top.toLocaleString("en", { maximumSignificantDigits: 2 })} ${unit}`;
  });
}
