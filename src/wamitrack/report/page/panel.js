// The controls, and the figures beside the footage.
"use strict";

const lastIndex = report.frames.length - 1;
// Without a stated rate, frames are played at this many a second.
const PLAYBACK_FPS = 4;
// A 60 Hz screen is redrawn about this often, so faster playback skips frames.
const REDRAW_MS = 16;

function setUpTransport() {
  let playing = false, dueAt = 0;
  const step = (by) => update({ index: Math.max(0, Math.min(lastIndex, state.index + by)) });
  function tick(now) {
    if (!playing) return;
    const wait = 1000 / ((report.fps ?? PLAYBACK_FPS) * byId("rate").value);
    const stride = Math.max(Math.round(REDRAW_MS / wait), 1);
    const next = state.index === lastIndex ? 0 : Math.min(state.index + stride, lastIndex);
    // Asking loads it, so the next frame is fetched while this one shows.
    if (isLoaded(next) && now >= dueAt) {
      dueAt = Math.max(dueAt + wait * stride, now - wait);
      update({ index: next });
    }
    requestAnimationFrame(tick);
  }
  function toggle() {
    playing = !playing;
    byId("play").textContent = playing ? "Pause" : "Play";
    dueAt = performance.now();
    requestAnimationFrame(tick);
  }
  Object.assign(byId("frame"), { max: lastIndex, oninput: ({ target }) => update({ index: +target.value }) });
  byId("play").onclick = toggle;
  byId("back").onclick = () => step(-1);
  byId("forward").onclick = () => step(1);
  byId("stabilised").onchange = ({ target }) => update({ stabilised: target.checked });
  addEventListener("keydown", (event) => {
    const action = {
      " ": toggle, ",": () => step(-1), ".": () => step(1), Escape: () => drawing && toggleDrawing(),
      "+": () => map.zoomIn(), "=": () => map.zoomIn(), "-": () => map.zoomOut(),
    }[event.key];
    if (!action || event.ctrlKey || event.metaKey || (event.key === " " && event.target.matches("select, button, [type=checkbox]"))) return;
    event.preventDefault();
    action();
  });
  // A button that was clicked must not keep the space bar for itself.
  addEventListener("click", ({ target, detail }) => detail && target.closest("button, [type=checkbox]")?.blur());
  watch(["index"], () => {
    const { number, seconds, segment, levels } = shownFrame();
    byId("frame").value = state.index;
    const facts = [seconds !== null && `${seconds.toFixed(1)} s`, segmentCount > 1 && segment && `segment ${segment}`, !levels && "unreadable"];
    byId("when").textContent = [`Frame ${number}`, ...facts.filter(Boolean)].join(", ");
  });
}

function setUpScore() {
  let low = Infinity, high = -Infinity;
  for (const score of marks.score ?? []) [low, high] = [Math.min(low, score), Math.max(high, score)];
  byId("score-row").hidden = !(low < high);
  if (!(low < high)) return;
  [low, high] = [Math.floor(low * 100) / 100, Math.ceil(high * 100) / 100];
  Object.assign(byId("score"), { min: low, max: high, step: 0.01, value: low, oninput: ({ target }) => update({ threshold: +target.value }) });
  watch(["threshold"], () => (byId("least").textContent = Math.max(state.threshold, low).toFixed(2)));
}

function setUpLayers() {
  const styles = new Set(truth ? ["hit", "alarm", "miss", ...(report.followed ? ["truth"] : [])] : []);
  for (let row = 0; row < marks.x.length; row++) styles.add(styleOf(row));
  if (ignored?.left.length) styles.add("ignored");
  for (const name of styles) {
    const key = element("canvas", { width: 18 * devicePixelRatio, height: 18 * devicePixelRatio }), path = new Path2D();
    outline(path, report.followed ? "square" : STYLES[name].shape, key.width / 2, key.width / 2, key.width / 3.2);
    stroke(key.getContext("2d"), path, STYLES[name]);
    byId("legend").append(element("span", {}, key, " ", STYLES[name].label));
  }
  for (const name of new Set(Object.values(report.maps).flatMap(Object.keys))) {
    byId("layer").append(element("option", { value: name }, `Map of ${name}`));
  }
  byId("layer").onchange = ({ target }) => update({ layer: target.value });
  watch(["layer", "index"], () => {
    const shown = shownMap();
    byId("scale").hidden = !shown;
    if (!shown) return;
    const density = report.gsd ? [shown.top / 100 / report.gsd ** 2, "vehicles a hectare"] : [shown.top, "vehicles a megapixel"];
    const [top, unit] = state.layer === "speed" ? [shown.top, SPEED_UNIT] : density;
    byId("ramp").style.background = `linear-gradient(to right, ${shown.colours})`;
    byId("top").textContent = `${+top.toPrecision(2)} ${unit}`;
  });
}

function describeVehicle() {
  if (!state.vehicle) return "Click a vehicle to see more of it.";
  const { rows } = state.vehicle, here = rowOfVehicle(), parts = [];
  if (marks.id) {
    const inWords = (speed) => (Number.isFinite(speed) ? `${speed.toFixed(1)} ${SPEED_UNIT}` : "speed unknown");
    const mean = meanOfKnown(Array.from(rows, (row) => marks.speed[row]));
    const now = here === undefined ? "not in this frame" : inWords(marks.speed[here]);
    parts.push(`Vehicle ${marks.id[rows[0]]}: ${now}; ${inWords(mean)} on average over ${rows.length} frames.`);
  }
  if (here !== undefined) {
    parts.push(`At ${marks.x[here].toFixed(1)}, ${marks.y[here].toFixed(1)}${marks.score ? `, score ${marks.score[here].toFixed(2)}` : ""}.`);
  }
  return parts.join(" ");
}

function setUpTraffic() {
  const numbers = report.frames.map(({ number }) => number);
  let plot, cursor;
  watch(["threshold"], () => {
    const counts = numbers.map((_, index) => {
      let count = 0;
      for (let row = marks.starts[index]; row < marks.starts[index + 1]; row++) count += isShown(row);
      return count;
    });
    plot = chart(byId("traffic"), { from: numbers[0], to: numbers.at(-1), top: counts.reduce((a, b) => Math.max(a, b), 1), label: "frame" });
    plot.line(counts.map((count, index) => [numbers[index], count]), "#56B4E9");
    plot.root.append((cursor = svg("line", { y1: CHART.top, y2: plot.y(0), stroke: "#fff" })));
    plot.root.onclick = ({ clientX }) => {
      const { left, width } = plot.root.getBoundingClientRect();
      const share = (((clientX - left) / width) * CHART.width - CHART.left) / (CHART.width - CHART.left - CHART.right);
      update({ index: Math.round(Math.max(0, Math.min(1, share)) * lastIndex) });
    };
  });
  watch(["index", "threshold"], () => ["x1", "x2"].forEach((end) => cursor.setAttribute(end, plot.x(numbers[state.index]))));
}

function showAccuracy() {
  let hits = 0, alarms = 0;
  verdicts.forEach((verdict, row) => {
    if (isShown(row)) [hits, alarms] = [hits + (verdict === HIT), alarms + (verdict === FALSE_ALARM)];
  });
  const wanted = truth.x.length, precision = hits / (hits + alarms || 1), recall = hits / (wanted || 1);
  const shares = [precision, recall, (2 * hits) / (hits + alarms + wanted || 1)].map((share) => share.toFixed(3));
  fillTable(byId("figures"), ["Precision", "Recall", "F1", "Hits", "False", "Misses"], [[...shares, hits, alarms, wanted - hits]]);
  const { curve, average_precision, radius } = report.truth;
  const label = `precision against recall: AP ${average_precision.toFixed(3)}, within ${+radius.toFixed(1)} px`;
  const plot = chart(byId("curve"), { height: 130, from: 0, to: 1, top: 1, label });
  plot.line(curve.map(([, precision, recall]) => [recall, precision]), "#56B4E9");
  plot.root.append(svg("circle", { cx: plot.x(recall), cy: plot.y(precision), r: 3.5, fill: "#fff" }));
}

function setUpGallery() {
  byId("errors").hidden = !report.truth.errors.length;
  for (const { kind, index, xy, score, file } of report.truth.errors) {
    const style = STYLES[kind === "miss" ? "miss" : "alarm"];
    const caption = `${style.label} in frame ${report.frames[index].number}` + (score === null || !marks.score ? "" : `, score ${score.toFixed(2)}`);
    const figure = element("figure", {}, element("img", { src: file, alt: "The frames before and after it" }));
    figure.style.setProperty("--mark", style.colour);
    figure.className = style.shape;
    byId("gallery").append(element("button", { onclick: () => lookAt(index, ...xy) }, figure, element("span", {}, caption)));
  }
}

setUpTransport();
setUpScore();
setUpLayers();
setUpTraffic();
watch(["vehicle", "index"], () => (byId("vehicle").textContent = describeVehicle()));
if (truth) {
  byId("accuracy").hidden = false;
  byId("track-figures").textContent = report.truth.tracks;
  watch(["threshold"], showAccuracy);
  setUpGallery();
}
{
  const total = marks.id ? `${new Set(marks.id).size.toLocaleString("en")} ${report.followed ? "followed" : "tracks"}` : `${marks.x.length.toLocaleString("en")} detections`;
  const unreadable = report.frames.filter(({ levels }) => !levels).length;
  byId("summary").textContent = `${total} in ${report.frames.length.toLocaleString("en")} frames` + (unreadable ? `, ${unreadable} of them unreadable` : "");
}
