// Puts the page together. Browsers load no modules from disk, so the scripts share one scope; the others only
// define things, and this one starts them.
"use strict";

{
  const { width, height } = report.frames[0].window;
  byId("map").style.aspectRatio = `${width} / ${height}`;
  map.invalidateSize();
  state.width = byId("findings").clientWidth;
  new ResizeObserver(() => {
    if (byId("findings").clientWidth !== state.width) update({ width: byId("findings").clientWidth });
  }).observe(byId("findings"));
}

painters.push(drawTrafficMap, drawMarks, drawTrajectory);
if (truth) {
  setUpAccuracy();
  setUpGallery();
}
setUpViewer();
setUpTransport();
setUpLegend();
setUpTrafficMaps();
setUpVehicle();
setUpOverview();
setUpKeyboard();
map.on("click", ({ containerPoint: { x, y } }) => usePoint([x, y]));

// Only tracks can be counted.
if (report.units) {
  painters.push(drawPlaces, drawControlPoints, drawSketch, placeHandles);
  keepSite();
  setUpSketching();
  setUpSitePanel();
  setUpControlPoints();
  setUpSurvey();
}
keepControls();
