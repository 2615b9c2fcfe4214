// Counting lines: drawing them, and showing their counts with the command that repeats them.
"use strict";

// Each has a `segment`, its `ends` on that segment's plane, and how `count` is told of it: see `asWritten`.
const countLines = [];
let drawing = null; // the line that is being drawn, with the ends that have been placed so far

// Lines are given on the ground while one of its pixels spans no more than so many of the frame's.
const COARSEST_GROUND_PX = 5;

// Returns the line that `count` will read: its ends in rounded pixels, and where those lie on the plane.
// Far from where a tilted camera began, the first frame's pixels are too coarse, and this frame's are used.
// It is null if the ends are one point, or cannot be given.
function asWritten(ends) {
  const { number, segment, stored, to_plane } = shownFrame(), toGround = report.plane_to_ground[segment];
  const groundToFrame = invert(multiply(toGround, to_plane));
  const isFine = ends.map((end) => project(toGround, ...end)).every(([x, y]) => {
    const [at, ...neighbours] = [[x, y], [x + 0.1, y], [x, y + 0.1]].map((point) => project(groundToFrame, ...point));
    return neighbours.every(([u, v]) => Math.hypot(u - at[0], v - at[1]) <= 0.1 * COARSEST_GROUND_PX);
  });
  const inFrame = stored && !isFine;
  const toPixels = inFrame ? invert(to_plane) : toGround;
  const decimals = isFine || inFrame ? 1 : 4;
  const pixels = ends.map((end) => project(toPixels, ...end).map((value) => +value.toFixed(decimals)));
  const rounded = pixels.map((end) => project(invert(toPixels), ...end));
  if (!rounded.every(isPlace) || String(pixels[0]) === String(pixels[1])) return null;
  const place = inFrame ? `,frame=${number}` : segment > 1 ? `,segment=${segment}` : "";
  return { ends: rounded, directions: directionsOf(pixels), option: `--line ${pixels.flat()}${place}` };
}

function showCounts() {
  const rows = [], events = [];
  let guessed = 0;
  countLines.forEach((line, n) => {
    const crossings = findCrossings(line), counted = crossings.filter((crossing) => !crossing.guessed);
    guessed += crossings.length - counted.length;
    line.directions.forEach((name, direction) => {
      const chosen = counted.filter((crossing) => crossing.direction === direction), mean = meanOfKnown(chosen.map(({ speed }) => speed));
      const label = `Line ${n + 1}, ${name}` + (segmentCount > 1 ? ` (segment ${line.segment})` : "");
      rows.push([label, chosen.length, Number.isFinite(mean) ? mean.toFixed(1) : "–"]);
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
  byId("command").textContent = [report.command, ...countLines.map(({ option }) => option), "--out counts.csv"].join(" ");
  const hint = guessed ? `Crossings in gaps where the vehicle may have changed are left out (${guessed} of them).` : "";
  byId("hint").textContent = drawing ? "Click the line's two ends." : countLines.length ? hint : "Draw a line across a road to count its traffic.";
  byId("draw").classList.toggle("on", !!drawing);
  byId("map").classList.toggle("drawing", !!drawing);
}

const planeAt = ({ lat, lng }) => project(invert(planeToView()), lng, lat);

// A line is shown only in its own segment, and only while it is in front of the camera.
function placeLines() {
  for (const { segment, ends, shape, handles } of [...countLines, ...(drawing ? [drawing] : [])]) {
    const places = ends.map((end) => project(planeToView(), ...end));
    if (segment !== shownFrame().segment || !places.every(isPlace)) {
      removeLines([{ shape, handles }]);
      continue;
    }
    shape.setLatLngs(places.map(toLatLng)).addTo(map);
    handles.forEach((handle, n) => handle.setLatLng(toLatLng(places[n])).addTo(map));
  }
}

function addEnd(latlng) {
  const line = drawing, n = line.ends.length, ends = [...line.ends, planeAt(latlng)];
  const placed = n ? asWritten(ends) : isPlace(ends[0]) && { ends };
  if (!placed) return;
  const icon = L.divIcon({ className: "line-end", html: String(countLines.length + 1), iconSize: [16, 16] });
  const handle = L.marker(latlng, { icon, draggable: true });
  handle.on("drag", () => line.shape.setLatLngs(line.handles.map((each) => each.getLatLng())));
  handle.on("dragend", () => {
    const moved = line.ends.with(n, planeAt(handle.getLatLng()));
    Object.assign(line, moved.length < 2 ? isPlace(moved[0]) && { ends: moved } : asWritten(moved));
    placeLines();
    showCounts();
  });
  Object.assign(line, placed).handles.push(handle);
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
  const shape = L.polyline([], { color: "#fff", weight: 2, interactive: false });
  drawing = drawing ? null : { segment: shownFrame().segment, ends: [], handles: [], shape };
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
  watch(["index"], () => {
    const { segment } = shownFrame();
    if (drawing && drawing.segment !== segment) toggleDrawing(); // a line cannot span a cut
    byId("draw").disabled = !segment; // the frame shares no ground with the tracks
  });
  watch(["index", "stabilised"], placeLines);
  showCounts();
}
