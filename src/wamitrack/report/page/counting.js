// Count lines: drawing them, and their crossings by the rule of `wamitrack count` (crossings.py).
"use strict";

const countLines = [];
let drawing = null; // the ends that have been placed so far, while a line is being drawn

function findCrossings([[x1, y1], [x2, y2]]) {
  const length = Math.hypot(x2 - x1, y2 - y1), ux = (x2 - x1) / length, uy = (y2 - y1) / length;
  const away = (row) => (marks.ground_y[row] - y1) * ux - (marks.ground_x[row] - x1) * uy;
  const along = (row) => (marks.ground_x[row] - x1) * ux + (marks.ground_y[row] - y1) * uy;
  const rows = marks.order, crossings = [];
  let settledAway, lastStep;
  rows.forEach((row, n) => {
    const side = away(row) > 0, first = marks.id[rows[n - 1]] !== marks.id[row], last = marks.id[rows[n + 1]] !== marks.id[row];
    if (first) settledAway = away(row);
    else if (away(rows[n - 1]) > 0 !== side) lastStep = [rows[n - 1], row];
    if (!last && Math.abs(away(row)) <= report.hysteresis) return;
    const changed = side !== settledAway > 0 && Math.abs(away(row) - settledAway) > report.hysteresis;
    settledAway = away(row);
    if (!changed) return;
    const [before, after] = lastStep, share = away(before) / (away(before) - away(after));
    const atLine = (value) => value(before) + share * (value(after) - value(before));
    if (atLine(along) >= 0 && atLine(along) <= length) {
      crossings.push({ id: marks.id[row], way: +side, time: atLine((at) => marks.time[at]), speed: atLine((at) => marks.speed[at]) });
    }
  });
  const sideways = Math.abs(uy) > Math.abs(ux), names = sideways ? ["left", "right"] : ["up", "down"];
  return { crossings, directions: (sideways ? -uy : ux) > 0 ? names : names.reverse() };
}

function showCounts() {
  const rows = [], events = [];
  countLines.forEach(({ ends }, n) => {
    const { crossings, directions } = findCrossings(ends);
    directions.forEach((name, way) => {
      const chosen = crossings.filter((crossing) => crossing.way === way);
      const mean = chosen.reduce((sum, { speed }) => sum + speed, 0) / chosen.length;
      rows.push([`Line ${n + 1}, ${name}`, chosen.length, chosen.length ? mean.toFixed(1) : "–"]);
      for (const { id, time } of chosen) events.push({ id, time, line: n + 1 });
    });
  });
  const turns = new Map(), times = events.map(({ time }) => time);
  events.sort((a, b) => a.id - b.id || a.time - b.time).forEach(({ id, line }, n) => {
    const name = events[n - 1]?.id === id && `From line ${events[n - 1].line} to ${line}`;
    if (name) turns.set(name, (turns.get(name) ?? 0) + 1);
  });
  rows.push(...[...turns].sort().map((cells) => [...cells, ""]));
  for (const id of ["counts", "command", "clear", "crossings", "caveat"]) byId(id).hidden = !countLines.length;
  fillTable(byId("counts"), ["", "Vehicles", `Mean ${SPEED_UNIT}`], rows);
  barChart(byId("crossings"), times, marks.time[0], marks.time.at(-1), `crossings over time (${report.units.time})`);
  const options = countLines.map(({ ends }) => `--line ${ends.flat().join(",")}`);
  byId("command").textContent = [report.command, ...options, "--out counts.csv"].join(" ");
  byId("hint").textContent = drawing ? "Click the line's two ends." : countLines.length ? "" : "Draw a line across a road to count its traffic.";
  byId("draw").classList.toggle("on", !!drawing);
  byId("map").classList.toggle("drawing", !!drawing);
}

const groundAt = ({ lat, lng }) => project(invert(groundToView()), lng, lat).map((value) => +value.toFixed(1));
const areApart = ([a, b]) => a[0] !== b[0] || a[1] !== b[1];

function placeLines() {
  for (const { ends, shape, handles } of [...countLines, ...(drawing ? [drawing] : [])]) {
    const places = ends.map((end) => toLatLng(project(groundToView(), ...end)));
    shape.setLatLngs(places);
    handles.forEach((handle, n) => handle.setLatLng(places[n]));
  }
}

function addEnd(latlng) {
  const line = drawing, n = line.ends.length;
  if (n && !areApart([line.ends[0], groundAt(latlng)])) return;
  const icon = L.divIcon({ className: "line-end", html: String(countLines.length + 1), iconSize: [16, 16] });
  const handle = L.marker(latlng, { icon, draggable: true }).addTo(map);
  handle.on("drag", () => line.shape.setLatLngs(line.handles.map((each) => each.getLatLng())));
  handle.on("dragend", () => {
    const moved = line.ends.with(n, groundAt(handle.getLatLng()));
    if (moved.length < 2 || areApart(moved)) line.ends = moved;
    placeLines();
    showCounts();
  });
  line.ends.push(groundAt(latlng));
  line.handles.push(handle);
  if (n) {
    countLines.push(line);
    drawing = null;
  }
  placeLines();
  showCounts();
}

function removeLines(lines) {
  for (const { shape, handles } of lines) for (const layer of [shape, ...handles]) layer.remove();
}

function toggleDrawing() {
  if (drawing) removeLines([drawing]);
  drawing = drawing ? null : { ends: [], handles: [], shape: L.polyline([], { color: "#fff", weight: 2, interactive: false }).addTo(map) };
  showCounts();
}

map.on("click", ({ latlng }) => (drawing ? addEnd(latlng) : selectVehicleAt(latlng)));

if (marks.id) {
  byId("counting").hidden = false;
  byId("draw").onclick = toggleDrawing;
  byId("clear").onclick = () => { removeLines(countLines.splice(0)); showCounts(); };
  byId("caveat").textContent = [
    "Counts and maps are of all tracks, whatever the least score.",
    report.partial && "The command counts the whole file, and this page only the frames and area that it shows.",
    report.unplaced && "The file has no ground positions, so the command will not allow for the camera's motion as this page does.",
  ].filter(Boolean).join(" ");
  map.on("mousemove", ({ latlng }) => drawing?.ends.length && drawing.shape.setLatLngs([drawing.handles[0].getLatLng(), latlng]));
  watch(["index", "stabilised"], placeLines);
  showCounts();
}
