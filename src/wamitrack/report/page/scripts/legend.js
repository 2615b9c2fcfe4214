// What is shown over the footage, and the key to it.
"use strict";

const KEY_PX = 22;

function legendStyles() {
  if (state.layer === "verdicts") {
    const shown = { hit: true, alarm: true, miss: true, excused: partners.includes(ON_NEUTRAL), truth: report.followed, ignored: ignored.x.length };
    return Object.keys(shown).filter((name) => shown[name]).map((name) => STYLES[name]);
  }
  if (state.layer !== "marks") return [];
  const classes = report.classes.map((label, number) => ({ label, colour: classColour(number), shape: "ring" }));
  const shown = {
    vehicle: !classes.length,
    standing: marks.x.some((_, row) => isStanding(row)),
    filled: marks.filled?.includes(1),
    lost: marks.lost?.includes(1),
  };
  return [...classes, ...Object.keys(shown).filter((name) => shown[name]).map((name) => STYLES[name])];
}

function legendEntry(style) {
  const key = element("canvas", { width: KEY_PX * devicePixelRatio, height: KEY_PX * devicePixelRatio });
  const pen = key.getContext("2d"), path = new Path2D(), isOutline = style.shape === "ring" && marks.length;
  pen.scale(devicePixelRatio, devicePixelRatio);
  if (isOutline) path.rect(4, 7, KEY_PX - 8, KEY_PX - 14);
  else addShape(path, style.shape, [KEY_PX / 2, KEY_PX / 2], KEY_PX / 4);
  stroke(pen, path, style);
  return element("li", {}, key, " ", style.label);
}

function setUpLegend() {
  const maps = new Set(Object.values(report.maps).flatMap(Object.keys));
  const layers = [
    ...(truth ? [["verdicts", "Hits and errors"]] : []),
    ["marks", "Vehicles"],
    ...[...maps].map((name) => [name, `Map of ${name}`]),
    ["none", "Footage alone"],
  ];
  byId("layer").append(...layers.map(([value, label]) => element("option", { value }, label)));
  bind("layer", "layer");
  watch(["layer"], () => byId("legend").replaceChildren(...legendStyles().map(legendEntry)));
  if (!report.scores) return;
  byId("score-row").hidden = false;
  Object.assign(byId("score"), report.scores);
  bind("score", "threshold", Number);
  watch(["threshold"], () => (byId("least").textContent = formatNumber(state.threshold, report.scores.step < 1 ? 2 : 0)));
}
