// Homographies, as nine numbers, row by row.
"use strict";

const IDENTITY = [1, 0, 0, 0, 1, 0, 0, 0, 1];

const homogeneous = (h, x, y) => [h[0] * x + h[1] * y + h[2], h[3] * x + h[4] * y + h[5], h[6] * x + h[7] * y + h[8]];

// A point above the horizon, or behind the camera, gives NaN.
function project(h, x, y) {
  const [u, v, w] = homogeneous(h, x, y);
  return w > 0 ? [u / w, v / w] : [NaN, NaN];
}

const projectAll = (h, points) => points.map((point) => project(h, ...point));
const isPoint = (point) => point.every(Number.isFinite);
const distance = ([x1, y1], [x2, y2]) => Math.hypot(x2 - x1, y2 - y1);
const middleOf = (points) => [0, 1].map((axis) => sum(points.map((point) => point[axis])) / points.length);

function invert([a, b, c, d, e, f, g, h, i]) {
  const adjugate = [
    e * i - f * h, c * h - b * i, b * f - c * e,
    f * g - d * i, a * i - c * g, c * d - a * f,
    d * h - e * g, b * g - a * h, a * e - b * d,
  ];
  const determinant = a * adjugate[0] + b * adjugate[3] + c * adjugate[6];
  return adjugate.map((value) => value / determinant);
}

function multiply(a, b) {
  return a.map((_, n) => {
    const column = n % 3, start = n - column;
    return a[start] * b[column] + a[start + 1] * b[column + 3] + a[start + 2] * b[column + 6];
  });
}
