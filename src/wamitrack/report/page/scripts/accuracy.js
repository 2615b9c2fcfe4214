// The verdicts and the figures of `wamitrack evaluate`, at the least score that is chosen.
"use strict";

// As in evaluation/metrics/detections.py. Any other partner is a row of the truth.
const UNMATCHED = -1;
const ON_NEUTRAL = -2;

const partners = truth && Int32Array.from(unpack(report.truth.verdicts.partner));
const found = truth && new Uint8Array(truth.x.length);

const verdictOf = (row) => (partners[row] === UNMATCHED ? "alarm" : partners[row] === ON_NEUTRAL ? "excused" : "hit");
const isFound = (row) => found[row] === 1;

// The page matches nothing. It replays the changes of partner that `verdicts.py` found as the least score rises.
function judge(lowest, changes) {
  partners.set(lowest);
  changes.row.forEach((row, n) => {
    if (changes.threshold[n] <= state.threshold) partners[row] = changes.partner[n];
  });
  found.fill(0);
  partners.forEach((partner, row) => {
    if (partner >= 0 && isShown(row)) found[partner] = 1;
  });
}

function showAccuracy() {
  const hits = sum(found), wanted = found.length;
  const alarms = partners.reduce((count, partner, row) => count + (partner === UNMATCHED && isShown(row)), 0);
  const precision = hits / (hits + alarms || 1), recall = hits / (wanted || 1);
  const shares = [precision, recall, (2 * hits) / (hits + alarms + wanted || 1)].map((share) => share.toFixed(3));
  fillTable(byId("figures"), ["Precision", "Recall", "F1", "Hits", "False", "Misses"], [[...shares, hits, alarms, wanted - hits]], 0);
  const plot = chart(byId("curve"), { from: 0, to: 1, top: 1, label: "Recall", leastStep: 0.25 });
  plot.line(report.truth.curve.map(([, precision, recall]) => [recall, precision]), CHART_COLOURS[0]);
  plot.root.append(svg("circle", { cx: plot.x(recall), cy: plot.y(precision), r: 4, fill: "currentColor" }));
}

function setUpAccuracy() {
  const lowest = partners.slice(), changes = unpackAll(report.truth.changes);
  const { radius, average_precision, score_all, lines } = report.truth;
  for (const id of ["accuracy", "judged", "errors"]) byId(id).hidden = false;
  byId("rules").textContent = `Of ${score_all ? "all" : "moving"} vehicles, within ${+radius.toFixed(1)} px.`;
  byId("average-precision").textContent = `Average precision ${average_precision.toFixed(3)}.`;
  byId("track-figures").append(...lines.map((line) => element("li", {}, line)));
  byId("whole-file").hidden = !lines.length;
  watch(["threshold"], () => judge(lowest, changes));
  watch(["threshold", "width"], showAccuracy);
}
