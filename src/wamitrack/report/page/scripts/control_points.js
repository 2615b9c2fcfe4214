// Marking control points on the footage, and saving them as the file that `track --control-points` reads.
"use strict";

const POINTS_FILE = "control-points.csv";
const POINTS_KEY = `${STORAGE_KEY} control points`;
// As in data/control_points.py.
const FEWEST_CONTROL_POINTS = 4;
const POINT_COLOUR = "#FF8AD8";
// A latitude and then a longitude, as maps copy them: "49.0069, 8.4037" or "39.78° N, 84.12° W".
const DEGREES = /^\(?([-+]?\d+(?:\.\d+)?)°?\s*([NS])?[,;\s]\s*([-+]?\d+(?:\.\d+)?)°?\s*([EW])?\)?$/i;

// Returns the longitude and the latitude, or null if the text does not give them.
function readDegrees(text) {
  const [, north, northOrSouth, east, eastOrWest] = DEGREES.exec(text.trim().replaceAll("−", "-")) ?? [];
  const signed = (degrees, side) => (/^[SW]$/i.test(side) ? -Math.abs(degrees) : +degrees);
  return Math.abs(north) <= 90 && Math.abs(east) <= 180 ? [signed(east, eastOrWest), signed(north, northOrSouth)] : null;
}

function setControlPoints(controlPoints) {
  update({ controlPoints });
  byId("points-unkept").hidden = writeStored("localStorage", controlPoints, POINTS_KEY);
}

function toggleMarking() {
  update({ marking: !state.marking, sketch: null, playing: false });
  if (state.marking) focusPicture();
}

function addControlPoint(at) {
  const { number, window: { left, top, width, height } } = shownFrame();
  const [x, y] = project(invert(toScreen(frameToView())), ...at).map((value) => +value.toFixed(1));
  if (!(x >= left && y >= top && x < left + width && y < top + height)) return announce("A control point must be on the picture.");
  update({ marking: false });
  setControlPoints([...state.controlPoints, { frame: number, x, y, degrees: "" }]);
  byId("point-list").lastChild.querySelector("input").focus();
}

function drawControlPoints() {
  state.controlPoints.forEach(({ frame, x, y }, number) => {
    const pose = report.frames.find((each) => each.number === frame);
    const [at] = (pose && onScreen({ segment: pose.segment, points: [project(pose.to_plane, x, y)] })) ?? [];
    if (!at) return;
    const path = new Path2D();
    addShape(path, "diamond", at, 5);
    stroke(context, path, { colour: POINT_COLOUR, width: 2 });
    drawLabel(context, String(number + 1), [at[0], at[1] - 19], { colour: DARK, plate: POINT_COLOUR });
  });
}

// An entry stays while its number does, so that it keeps the focus through a change.
function makePointEntry(number) {
  const entry = byId("place").content.firstElementChild.cloneNode(true), input = entry.querySelector("input");
  entry.querySelector(".kind").textContent = number + 1;
  input.placeholder = "latitude, longitude";
  input.oninput = () => setControlPoints(state.controlPoints.with(number, { ...state.controlPoints[number], degrees: input.value }));
  entry.querySelector(".remove").onclick = () => setControlPoints(state.controlPoints.toSpliced(number, 1));
  entry.querySelector(".show").onclick = () => {
    const { frame, x, y } = state.controlPoints[number], index = report.frames.findIndex((each) => each.number === frame);
    if (index < 0) announce(`This report does not show frame ${frame}.`);
    else lookAt(index, [x, y]);
  };
  return entry;
}

function showControlPoints() {
  const list = byId("point-list"), points = state.controlPoints;
  while (list.children.length > points.length) list.lastChild.remove();
  points.forEach(({ frame, x, y, degrees }, number) => {
    const entry = list.children[number] ?? list.appendChild(makePointEntry(number));
    const fault = degrees && !readDegrees(degrees) ? ". Give decimal degrees, as in 49.0069, 8.4037" : "";
    entry.querySelector("input").value = degrees;
    entry.querySelector(".figures").textContent = `Frame ${frame}, at ${x}, ${y}${fault}`;
  });
}

function saveControlPoints() {
  const points = state.controlPoints, unplaced = points.findIndex(({ degrees }) => !readDegrees(degrees));
  if (unplaced >= 0) return announce(`Control point ${unplaced + 1} needs its latitude and longitude.`);
  if (points.length < FEWEST_CONTROL_POINTS) return announce(`Mark at least ${FEWEST_CONTROL_POINTS} control points, and better six.`);
  const rows = points.map(({ frame, x, y, degrees }) => `${[frame, x, y, ...readDegrees(degrees)]}\n`);
  download(POINTS_FILE, `frame,x,y,longitude,latitude\n${rows.join("")}`);
}

function setUpControlPoints() {
  update({ controlPoints: readStored("localStorage", POINTS_KEY) ?? [] });
  Object.assign(byId("control-points"), { hidden: false, open: state.controlPoints.length > 0 });
  byId("mark-point").onclick = toggleMarking;
  byId("save-points").onclick = saveControlPoints;
  watch(["controlPoints"], showControlPoints);
  watch(["controlPoints"], queueDraw);
  watch(["marking"], () => byId("mark-point").setAttribute("aria-pressed", state.marking));
}
