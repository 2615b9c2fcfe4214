// Shapes and labels on a canvas, in styles that show on any footage.
"use strict";

// Okabe-Ito colours, and a shape for each verdict, so that none depends on colour alone.
const STYLES = {
  vehicle: { label: "Vehicle", colour: "#56B4E9", shape: "ring" },
  standing: { label: "Standing", colour: "#BBBBBB", shape: "ring", solid: true },
  filled: { label: "Filled in", colour: "#BBBBBB", shape: "ring", dashed: true },
  lost: { label: "Lost", colour: "#D55E00", shape: "square", dashed: true },
  hit: { label: "Hit", colour: "#56B4E9", shape: "ring" },
  alarm: { label: "False alarm", colour: "#D55E00", shape: "square" },
  miss: { label: "Miss", colour: "#F0E442", shape: "diamond" },
  truth: { label: "True box", colour: "#FFFFFF", shape: "square", dashed: true },
  excused: { label: "Not scored", colour: "#BBBBBB", shape: "ring", dashed: true },
  ignored: { label: "Ignored region", colour: "#BBBBBB", shape: "square", dashed: true },
};
const CLASS_COLOURS = ["#56B4E9", "#E69F00", "#CC79A7", "#00B386", "#F0E442", "#D55E00", "#9C8CFF", "#A6D854"];
const DARK = "#10151c";

// The commonest class gets the first colour. `number` is a place in `report.classes`.
const classColour = (number) => CLASS_COLOURS[(report.class_ranks[number] ?? 0) % CLASS_COLOURS.length];

function addPolygon(path, [first, ...others]) {
  path.moveTo(...first);
  for (const point of others) path.lineTo(...point);
  path.closePath();
}

function addShape(path, shape, [x, y], radius) {
  if (shape === "ring") {
    path.moveTo(x + radius, y);
    path.arc(x, y, radius, 0, 2 * Math.PI);
  } else if (shape === "square") {
    path.rect(x - radius, y - radius, 2 * radius, 2 * radius);
  } else {
    const tip = 1.3 * radius;
    addPolygon(path, [[x - tip, y], [x, y - tip], [x + tip, y], [x, y + tip]]);
  }
}

// A dark edge keeps a bright line apart from bright ground.
function stroke(target, path, { colour, dashed = false, solid = false, width = 1.5 }) {
  target.setLineDash(dashed ? [4, 3] : []);
  if (solid) {
    target.fillStyle = `${colour}44`;
    target.fill(path);
  }
  for (const [strokeStyle, lineWidth] of [[`${DARK}88`, width + 1.5], [colour, width]]) {
    Object.assign(target, { strokeStyle, lineWidth, lineJoin: "round" }).stroke(path);
  }
}

// Sets the font of a label, and returns the width and the height of its plate.
function prepareLabel(target, text, size = 12) {
  Object.assign(target, { font: `600 ${size}px system-ui, sans-serif`, textAlign: "center", textBaseline: "middle" });
  return [target.measureText(text).width + 0.7 * size, 1.45 * size];
}

// Writes text on a plate whose middle is at a point.
function drawLabel(target, text, [x, y], { size = 12, colour = "#fff", plate = `${DARK}cc` } = {}) {
  const [width, height] = prepareLabel(target, text, size);
  target.fillStyle = plate;
  target.beginPath();
  target.roundRect(x - width / 2, y - height / 2, width, height, size / 3);
  target.fill();
  target.fillStyle = colour;
  target.fillText(text, x, y + size / 20);
}
