// Picking one vehicle, and showing its path, size and speed.
"use strict";

// A click or a tap within so many pixels on screen picks a vehicle, however small it is.
const PICKING_PX = 14;

const rowOfVehicle = () => state.vehicle?.find((row) => row >= marks.starts[state.index] && row < marks.ends[state.index]);

function pickVehicle(row) {
  update({ vehicle: row === undefined ? null : (trajectories.get(marks.id?.[row]) ?? [row]) });
}

function pickVehicleAt(point) {
  const frameToScreen = toScreen(frameToView());
  let nearest, least = Infinity;
  for (const row of rowsIn(marks, state.index).filter(isShown)) {
    const away = distance(project(frameToScreen, marks.x[row], marks.y[row]), point);
    if (away < Math.min(Math.max(markRadius(marks, row) * zoomFactor(), PICKING_PX), least)) [nearest, least] = [row, away];
  }
  pickVehicle(nearest);
}

// Goes on, or back, through the frame's vehicles from left to right.
function pickNextVehicle(step) {
  const rows = rowsIn(marks, state.index).filter(isShown).sort((a, b) => marks.x[a] - marks.x[b]);
  const at = rows.indexOf(rowOfVehicle()), row = rows.at(at < 0 ? Math.min(step, 0) : (at + step) % rows.length);
  pickVehicle(row);
  if (row !== undefined) map.panInside(toLatLng(project(frameToView(), marks.x[row], marks.y[row])), { padding: [40, 40], animate: false });
}

// A canvas passes over a point that is NaN, as those with no place on the plane or in the view are.
function drawTrajectory() {
  if (!state.vehicle) return;
  const planeToScreen = toScreen(planeToView()), path = new Path2D(), here = rowOfVehicle();
  for (const row of state.vehicle) {
    if (marks.segment[row] === shownFrame().segment) path.lineTo(...project(planeToScreen, marks.plane_x[row], marks.plane_y[row]));
  }
  if (here !== undefined) {
    const centre = project(toScreen(frameToView()), marks.x[here], marks.y[here]);
    addShape(path, "ring", centre, markRadius(marks, here) * zoomFactor() + 6);
  }
  stroke(context, path, { colour: "#FFFFFF", width: 2 });
}

const SIZE_UNIT = report.plane_gsd ? "m" : "px";

// Returns a vehicle's length and width as `track` states them, or else as a row's outline has them.
function sizeOf(row) {
  if (marks.own_length) return [marks.own_length, marks.own_width].map((column) => column?.[row] * (report.plane_gsd ?? 1));
  if (!hasSize(marks, row)) return [NaN, NaN];
  if (!report.plane_gsd) return [marks.length[row], marks.width[row]];
  const [a, b, c, d] = projectAll(report.frames[indexOfRow(marks, row)].to_plane, cornersOf(marks, row));
  return [distance(b, c) + distance(d, a), distance(a, b) + distance(c, d)].map((sides) => (sides / 2) * report.plane_gsd);
}

function describeVehicle() {
  if (!state.vehicle) return "Click a vehicle to see its path.";
  const rows = state.vehicle, here = rowOfVehicle(), sentences = [];
  if (marks.id) {
    const inWords = (speed) => (Number.isFinite(speed) ? `${speed.toFixed(1)} ${SPEED_UNIT}` : "speed unknown");
    const mean = meanOfKnown(Array.from(rows, (row) => marks.speed[row]));
    const now = here === undefined ? "not in this frame" : inWords(marks.speed[here]);
    sentences.push(`Vehicle ${marks.id[rows[0]]}: ${now}; ${inWords(mean)} on average over ${plural(rows.length, "frame")}.`);
  }
  const size = sizeOf(here ?? rows[0]);
  if (marks.class) sentences.push(`Class: ${report.classes[marks.class[rows[0]]]}.`);
  if (isPoint(size)) sentences.push(`Size: ${size.map((side) => side.toFixed(1)).join(" × ")} ${SIZE_UNIT}.`);
  if (here !== undefined) {
    const score = marks.score ? `, score ${marks.score[here].toFixed(2)}` : "";
    sentences.push(`At ${marks.x[here].toFixed(1)}, ${marks.y[here].toFixed(1)}${score}.`);
  }
  return sentences.join(" ");
}

function setUpVehicle() {
  watch(["vehicle", "index"], () => (byId("vehicle").textContent = describeVehicle()));
  watch(["playing"], () => byId("vehicle").setAttribute("aria-live", state.playing ? "off" : "polite"));
}
