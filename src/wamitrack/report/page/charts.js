// Small line and bar charts, as SVG.
"use strict";

// The width and the margins, in the SVG's own units.
const CHART = { width: 340, left: 36, right: 10, top: 8, bottom: 30 };

function svg(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

// Returns the chart with its axes, and the functions from values to its coordinates.
function chart(parent, { height = 110, from, to, top, label }) {
  const { width, left, right, bottom } = CHART, short = (value) => String(+value.toFixed(1));
  const x = (value) => left + ((value - from) / (to - from || 1)) * (width - left - right);
  const y = (value) => height - bottom - (value / (top || 1)) * (height - bottom - CHART.top);
  const root = svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label });
  for (const value of [0, top]) {
    root.append(
      svg("line", { x1: left, x2: width - right, y1: y(value), y2: y(value), stroke: "#333a42" }),
      svg("text", { x: left - 5, y: y(value) + 4, "text-anchor": "end" }, short(value)),
    );
  }
  root.append(
    svg("text", { x: left, y: height - 16 }, short(from)),
    svg("text", { x: width - right, y: height - 16, "text-anchor": "end" }, short(to)),
    svg("text", { x: x((from + to) / 2), y: height - 10, "text-anchor": "middle" }, label),
  );
  parent.replaceChildren(root);
  const line = (points, colour) => root.append(
    svg("polyline", { points: points.map(([u, v]) => `${x(u)},${y(v)}`).join(" "), fill: "none", stroke: colour, "stroke-width": 1.5 }),
  );
  return { root, x, y, line };
}

function barChart(parent, times, from, to, label) {
  const count = 20, bins = new Array(count).fill(0), step = (to - from) / count || 1;
  for (const time of times) bins[Math.min(Math.floor((time - from) / step), count - 1)]++;
  const { root, x, y } = chart(parent, { height: 90, from, to, top: Math.max(...bins, 1), label });
  bins.forEach((total, n) => root.append(svg("rect", {
    x: x(from + n * step), y: y(total), width: Math.max(x(from + step) - x(from) - 2, 1), height: y(0) - y(total), fill: "#56B4E9",
  })));
}
