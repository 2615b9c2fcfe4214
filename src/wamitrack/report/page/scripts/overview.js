// The whole recording at a glance: its size, its classes, and the vehicles in each frame.
"use strict";

function showSummary() {
  const total = !marks.id ? plural(marks.x.length, "detection") : report.followed ? `${trajectories.size} followed` : plural(trajectories.size, "vehicle");
  const unreadable = report.frames.filter(({ levels }) => !levels).length;
  // With a stride, tracks have rows between the frames that are shown, and after the last.
  const isThinned = sum(report.frames.map((_, index) => marks.ends[index] - marks.starts[index])) < marks.x.length;
  const frames = `${isThinned ? ", shown" : ""} in ${plural(report.frames.length, "frame")}`;
  byId("summary").textContent = total + frames + (unreadable ? `, ${unreadable} of them unreadable` : "");
  const first = report.frames[0].seconds, last = Math.max(report.frames[lastIndex].seconds, isThinned ? marks.time.at(-1) : 0);
  if (first === null) return;
  const date = report.clock?.has_date ? `${clockAt(first)[0]}, ` : "", seconds = last - first;
  const length = seconds < 120 ? `${seconds.toFixed(1)} s` : `${formatNumber(seconds / 60)} min`;
  byId("period").textContent = report.clock ? `${date}${formatTime(first)} to ${formatTime(last)}` : length;
}

function medianOfKnown(values) {
  const known = Float64Array.from(values).filter(Number.isFinite).sort();
  return (known[(known.length - 1) >> 1] + known[known.length >> 1]) / 2;
}

function showClasses() {
  const vehicles = [...trajectories.values()].map((rows) => {
    const speed = meanOfKnown(Array.from(rows, (row) => marks.speed[row]));
    return { kind: classOf(rows[0]), size: sizeOf(rows[rows.length >> 1]), speed };
  });
  const groups = [...Map.groupBy(vehicles, ({ kind }) => kind)].sort(([a], [b]) => report.class_ranks[a] - report.class_ranks[b]);
  const rows = [...(marks.class ? groups.map(([kind, own]) => [report.classes[kind], own]) : []), ["All", vehicles]];
  const side = (name, n) => [`${name} (${SIZE_UNIT})`, ([, own]) => formatNumber(medianOfKnown(own.map(({ size }) => size[n])), 1)];
  showColumns("classes", [
    ["Class", ([name]) => name],
    ["Vehicles", ([, own]) => formatNumber(own.length)],
    ["Share", ([, own]) => `${formatNumber((100 * own.length) / vehicles.length)}%`],
    ...(marks.length ? [side("Length", 0), side("Width", 1)] : []),
    [`Mean ${SPEED_UNIT}`, ([, own]) => formatNumber(meanOfKnown(own.map(({ speed }) => speed)), 1)],
  ], rows);
  byId("medians").hidden = !marks.length;
  byId("fleet").hidden = false;
}

function setUpTraffic() {
  const numbers = report.frames.map(({ number }) => number);
  let plot, cursor;
  watch(["threshold", "width"], () => {
    const counts = numbers.map((_, index) => rowsIn(marks, index).filter(isShown).length);
    plot = chart(byId("traffic"), { from: numbers[0], to: numbers.at(-1), top: greatest(counts), label: "Frame" });
    plot.line(counts.map((count, index) => [numbers[index], count]), CHART_COLOURS[0]);
    plot.root.append((cursor = svg("line", { y1: CHART.top, y2: plot.y(0), stroke: "currentColor" })));
    plot.root.onclick = (event) => {
      const number = plot.valueAt(event);
      update({ index: Math.min(countLower(numbers, (each) => each < Math.round(number)), lastIndex) });
    };
  });
  watch(["index", "threshold", "width"], () => ["x1", "x2"].forEach((end) => cursor.setAttribute(end, plot.x(numbers[state.index]))));
}

function setUpOverview() {
  showSummary();
  if (trajectories.size && !report.followed) showClasses();
  setUpTraffic();
}
