// The survey's tables and charts, as a reader sees them.
"use strict";

// The bars of crossings over time are about so many pixels wide.
const BAR_PX = 28;
// As in counting/remarks.py: a place that loses less than this to the camera's sway needs no remark.
const WELL_SEEN_SHARE = 0.9;

const figure = (heading, key, decimals) => [heading, (row) => formatNumber(row[key], decimals)];
const classColumns = (prefix) => report.classes.map((name) => figure(name, `${prefix}_${name}`));
const nameColumn = (kind) => [capitalised(KINDS[kind]), (row) => labelOf(kind, { name: row[KINDS[kind]] })];
const viewColumn = (rows) => (rows.some(({ in_view_percent }) => in_view_percent < 99.5) ? [figure("In view (%)", "in_view_percent")] : []);

// Shows the whole recording in one table, and its intervals in another if there are several.
function showWithIntervals(id, rowsFor, names, figures) {
  const intervals = chosenIntervals(), count = intervals.bounds.length, totals = rowsFor(wholeRecording());
  showColumns(id, [...names, ...figures, ...viewColumn(totals)], totals, names.length);
  byId(`${id}-over-time`).closest("section").hidden = count < 2 || !totals.length;
  const rows = count < 2 ? [] : rowsFor(intervals), when = [TIME_HEADING, (_, n) => intervalName(intervals, n % count)];
  showColumns(`${id}-over-time`, [...names, when, ...figures, ...viewColumn(rows)], rows, names.length + 1);
}

function showLineTables() {
  const speed = figure(`Mean ${SPEED_UNIT}`, `mean_speed_${report.units.speed}`, 1);
  const names = [nameColumn("lines"), ["Direction", ({ direction }) => direction]];
  showWithIntervals("counts", countRows, names, [figure("Vehicles", "count"), ...classColumns("count"), speed]);
}

function showZoneTables() {
  const figures = [
    figure("Vehicles", "vehicles"),
    ...classColumns("vehicles"),
    figure("Stopped", "stopped_vehicles"),
    figure(`Time spent (${TIME_UNIT})`, `time_spent_${TIME_UNIT}`, 1),
    figure(`Time stopped (${TIME_UNIT})`, `time_stopped_${TIME_UNIT}`, 1),
    figure("Longest queue", "longest_queue"),
    ...(report.plane_gsd ? [figure("Longest queue (m)", "longest_queue_m", 1)] : []),
  ];
  showWithIntervals("zones", zoneRows, [nameColumn("zones")], figures);
}

function showMatrix(id, movements) {
  const names = countedPlaces("lines").map((line) => labelOf("lines", line)), counts = names.map(() => names.map(() => 0));
  for (const [start, end] of movements) counts[start.line][end.line]++;
  const totals = names.map((_, to) => sum(counts.map((row) => row[to])));
  const cell = (count) => element("span", { className: count ? "" : "faint" }, formatNumber(count));
  const rows = [...counts, totals].map((row, from) => [names[from] ?? "All", ...[...row, sum(row)].map(cell)]);
  fillTable(byId(id), ["From \\ to", ...names, "All"], rows);
}

function lookAtCrossing({ id, time }) {
  const rows = trajectories.get(id), row = rows.find((each) => marks.time[each] >= time) ?? rows.at(-1);
  pickVehicle(row);
  lookAt(indexOfRow(marks, row), [marks.x[row], marks.y[row]]);
}

function showCrossings() {
  const lines = countedPlaces("lines");
  const names = [
    ["Vehicle", (crossing) => element("button", { className: "link", onclick: () => lookAtCrossing(crossing) }, String(crossing.id))],
    ...(marks.class ? [["Class", ({ kind }) => report.classes[kind]]] : []),
    ["Line", ({ line }) => labelOf("lines", lines[line])],
    ["Direction", ({ line, direction }) => directionsOf(lines[line].points)[direction]],
  ];
  const time = [TIME_HEADING, (crossing) => (report.clock ? shortTime(crossing.time) : formatNumber(crossing.time, 1))];
  showColumns("crossings", [...names, time, figure(SPEED_UNIT, "speed", 1)], crossingsInTime(), names.length);
}

const chartColour = (number) => CHART_COLOURS[number % CHART_COLOURS.length];

function timeChart(id, top, kind) {
  const [from, to] = wholeRecording().edges, plot = chart(byId(id), { from, to, top, label: TIME_HEADING, format: shortTime });
  byId(id).append(chartKey(countedPlaces(kind).map((place, number) => [labelOf(kind, place), chartColour(number)])));
  return plot;
}

function showFlowChart() {
  const [from, to] = wholeRecording().edges, lines = countedPlaces("lines");
  const step = Math.max(roundStep(to - from || 1, Math.max(byId("flow").clientWidth / BAR_PX, 1)), 1), first = Math.floor(from / step);
  const bars = Array.from({ length: Math.floor(to / step) - first + 1 }, () => lines.map(() => 0));
  for (const { time, line } of allCrossings()) bars[Math.max(Math.min(Math.floor(time / step) - first, bars.length - 1), 0)][line]++;
  const plot = timeChart("flow", greatest(bars.map(sum)), "lines");
  byId("flow-step").textContent = `In each ${TIME_UNIT === "s" ? `${step} s` : plural(step, "frame")}.`;
  bars.forEach((counts, n) => counts.reduce((low, count, line) => {
    if (count) plot.bar(Math.max((first + n) * step, from), Math.min((first + n + 1) * step, to), low, low + count, chartColour(line));
    return low + count;
  }, 0));
}

// A line is broken where the zone was out of view.
function showQueueChart() {
  const zones = countedPlaces("zones").map((zone) => measure("zones", zone));
  const plot = timeChart("queues", greatest(zones.map(({ queue }) => greatest(queue.standing)), 1), "zones");
  zones.forEach(({ queue, shares }, number) => {
    const seen = (n) => shares?.[n] !== 0 || queue.present[n];
    plot.line(moments.map((time, n) => [time, seen(n) ? queue.standing[n] : NaN]), chartColour(number));
  });
}

function remarksOn(kind, place) {
  const { guessed, shares } = measure(kind, place), remarks = [];
  if (guessed) remarks.push(`crossings in gaps where the vehicle may have changed are left out (${guessed} of them)`);
  // A line is often drawn past the frame's edge, so it is held to the most that is seen of it.
  const enough = WELL_SEEN_SHARE * (kind === "lines" ? greatest(shares ?? []) : 1);
  if (shares?.length && !shares.some(Boolean)) remarks.push("the camera never sees it");
  else if (shares?.some((share) => share < enough)) {
    remarks.push(`the camera sees ${formatNumber((100 * sum(shares)) / shares.length)}% of it on average, and only what it sees is counted`);
  }
  return remarks.map((remark) => `${labelOf(kind, place)}: ${remark}.`);
}

function showNotes() {
  const notes = [
    ...Object.keys(KINDS).flatMap((kind) => countedPlaces(kind).flatMap((place) => remarksOn(kind, place))),
    ...report.notes,
  ];
  byId("notes").replaceChildren(...notes.map((note) => element("li", {}, note)));
}

function downloadTable(name) {
  const rows = SURVEY_TABLES[name]();
  if (rows.length) download(name === "counts" ? "counts.csv" : `counts-${name}.csv`, csvText(rows));
  else announce("This table has no rows.");
}

function setUpSurvey() {
  const inWords = (length) => (TIME_UNIT !== "s" ? plural(length, "frame") : length % 60 ? `${length} s` : `${length / 60} min`);
  byId("interval").append(...report.intervals.map(({ length }) => element("option", { value: length }, inWords(length))));
  byId("interval-row").hidden = report.intervals.length < 2;
  byId("queue-caveat").textContent = report.caveat_on_queues;
  bind("interval", "interval", Number);
  for (const button of document.querySelectorAll("[data-table]")) button.onclick = () => downloadTable(button.dataset.table);
  watch(["site"], () => {
    const lines = countedPlaces("lines").length, zones = countedPlaces("zones").length;
    const has = { places: lines + zones, lines, pairs: lines > 1, zones };
    for (const part of document.querySelectorAll("[data-needs]")) part.hidden = !has[part.dataset.needs];
    showMatrix("origins", findTrips());
    showMatrix("turns", findTurns());
    showCrossings();
    showNotes();
  });
  for (const show of [showLineTables, showZoneTables]) watch(["site", "interval"], show);
  for (const show of [showFlowChart, showQueueChart]) watch(["site", "width"], show);
}
