// Small line and bar charts, as SVG.
"use strict";

// In CSS pixels.
const CHART = { height: 190, leastWidth: 200, left: 38, right: 14, top: 10, bottom: 38, tickGap: 90 };
// The Okabe-Ito colours that show on white, and a grey: eight, for the ways into and out of a crossroads.
const CHART_COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999"];

function svg(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

// Returns the least of 1, 2, 5, 10, 20 and so on that divides a span into no more than `count` steps.
function roundStep(span, count) {
  const power = 10 ** Math.floor(Math.log10(span / count));
  return [1, 2, 5, 10].map((factor) => factor * power).find((step) => span / step <= count) ?? 1;
}

function ticks(from, to, step) {
  const first = Math.ceil(from / step);
  return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, n) => +((first + n) * step).toPrecision(12));
}

// Draws the axes. Returns the chart, the functions from values to its coordinates, and those that add to it.
function chart(parent, { from, to, top, label, format = String, leastStep = 1 }) {
  const { height, left, right, bottom } = CHART, width = Math.max(parent.clientWidth, CHART.leastWidth), across = width - left - right;
  const yStep = Math.max(roundStep(top || 1, 4), leastStep), ceiling = Math.ceil(Math.max(top, 1) / yStep) * yStep;
  const x = (value) => left + ((value - from) / (to - from || 1)) * across;
  const y = (value) => height - bottom - (value / ceiling) * (height - bottom - CHART.top);
  const root = svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label });
  for (const value of ticks(0, ceiling, yStep)) {
    root.append(
      svg("line", { class: "grid", x1: left, x2: width - right, y1: y(value), y2: y(value) }),
      svg("text", { x: left - 6, y: y(value) + 4, "text-anchor": "end" }, value),
    );
  }
  for (const value of ticks(from, to, roundStep(to - from || 1, Math.max(across / CHART.tickGap, 2)))) {
    root.append(svg("text", { x: x(value), y: y(0) + 16, "text-anchor": "middle" }, format(value)));
  }
  root.append(svg("text", { x: left + across / 2, y: height - 4, "text-anchor": "middle" }, label));
  parent.replaceChildren(root);
  return {
    root, x, y,
    valueAt({ clientX }) {
      const box = root.getBoundingClientRect();
      return from + ((((clientX - box.left) / box.width) * width - left) / across) * (to - from);
    },
    // It is broken where a value is NaN.
    line(points, stroke) {
      const steps = points.map(([u, v], n) => (Number.isNaN(v) ? "" : `${Number.isFinite(points[n - 1]?.[1]) ? "L" : "M"}${x(u)},${y(v)}`));
      root.append(svg("path", { d: steps.join(""), stroke }));
    },
    bar(start, end, low, high, fill) {
      root.append(svg("rect", { x: x(start), y: y(high), width: Math.max(x(end) - x(start) - 2, 1), height: y(low) - y(high), fill }));
    },
  };
}

// `entries` are pairs of a name and a colour.
function chartKey(entries) {
  const entry = ([name, colour]) => element("li", {}, element("i", { style: `background: ${colour}` }), name);
  return element("ul", { className: "key" }, ...entries.map(entry));
}
