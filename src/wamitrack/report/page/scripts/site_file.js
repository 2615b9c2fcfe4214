// The site file, held to the rules of `wamitrack count` (counting/site.py and counting/places.py).
"use strict";

const SITE_VERSION = 1;
const MOST_PLACES = 200;
const MOST_POINTS = 1000;
const LONGEST_NAME = 100;
const LARGEST_SITE_BYTES = 2 ** 25;
const LARGEST_NUMBER = 1e9;
// A site's two lists, and what each is of.
const KINDS = { lines: "line", zones: "zone" };

// Its message is for the user.
class SiteError extends Error {}

function demand(condition, message) {
  if (!condition) throw new SiteError(message);
}

function checkedName(given) {
  const name = typeof given === "string" || Number.isInteger(given) ? String(given).trim() : "";
  const isOneLine = name && [...name].length <= LONGEST_NAME && !/[\p{Cc}\p{Cs}]/u.test(name);
  demand(isOneLine, `a name must be one line of 1 to ${LONGEST_NAME} characters`);
  return name;
}

const sidesOf = (points) => points.map((point, n) => [point, points[(n + 1) % points.length]]);

function checkShape(kind, points) {
  demand(points.length <= MOST_POINTS, `there may be up to ${formatNumber(MOST_POINTS)} points`);
  if (kind === "lines") return demand(points.length === 2 && distance(...points) > 0, "a line needs two different points");
  const turn = ([[x1, y1], [x2, y2]], [x, y]) => Math.sign((x2 - x1) * (y - y1) - (y2 - y1) * (x - x1));
  const parts = (side, [start, end]) => turn(side, start) * turn(side, end) < 0, sides = sidesOf(points);
  demand(sides.some((side) => points.some((point) => turn(side, point))), "a zone needs three points or more that are not in one line");
  demand(!sides.some((a) => sides.some((b) => parts(a, b) && parts(b, a))), "a zone's sides must not cross each other");
}

function checkPlaces(kind, places) {
  demand(places.length <= MOST_PLACES, `there may be up to ${MOST_PLACES} ${kind}`);
  const repeated = places.find(({ name }, n) => places.findIndex((other) => other.name === name) < n);
  demand(!repeated, `two ${kind} cannot both be named “${repeated?.name}”`);
}

// Returns an object without its nulls.
function checkedKeys(content, keys) {
  demand(content?.constructor === Object, `expected {...} with the keys ${keys.join(", ")}`);
  for (const key of Object.keys(content)) demand(keys.includes(key), `the key “${key.slice(0, 40)}” is none of ${keys.join(", ")}`);
  return Object.fromEntries(Object.entries(content).filter(([, value]) => value !== null));
}

function checkedPlace(kind, content, number) {
  const isNumber = (value) => typeof value === "number" && Math.abs(value) < LARGEST_NUMBER;
  const isPair = (point) => Array.isArray(point) && point.length === 2 && point.every(isNumber);
  try {
    const { name = number, points, ...where } = checkedKeys(content, ["name", "points", "segment", "frame"]);
    demand(Object.keys(where).length < 2, "give a segment or a frame, not both");
    demand(Object.values(where).every(Number.isInteger) && !(where.segment < 1), "segments and frames are whole numbers, from 1");
    demand(Array.isArray(points) && points.every(isPair), "the points must be pairs of pixel numbers, as in [[120, 40], [180, 95]]");
    checkShape(kind, points);
    return { name: checkedName(name), points, ...where };
  } catch (error) {
    throw new SiteError(`${KINDS[kind]} number ${number}: ${error.message}`);
  }
}

// JSON's own rule for a key that is given twice is to keep the last, which would lose places without a word.
function parseWithoutRepeats(text) {
  const countKeys = (json) => [...json.matchAll(/"(?:[^"\\]|\\.)*"\s*(:)?/g)].filter(([, colon]) => colon).length;
  const content = JSON.parse(text);
  demand(countKeys(text) === countKeys(JSON.stringify(content)), "a key is given twice");
  return content;
}

async function readSiteFile(file) {
  demand(file.size <= LARGEST_SITE_BYTES, "it is too large for a site file");
  let content;
  try {
    content = parseWithoutRepeats(new TextDecoder("utf-8", { fatal: true }).decode(await file.arrayBuffer()));
  } catch (error) {
    throw new SiteError(`a site file is JSON in UTF-8, and this cannot be read as that: ${error.message}`);
  }
  demand((content?.version ?? SITE_VERSION) === SITE_VERSION, `only version ${SITE_VERSION} can be read`);
  const given = checkedKeys(content, ["version", ...Object.keys(KINDS)]), site = { version: SITE_VERSION };
  for (const kind of Object.keys(KINDS)) {
    demand(Array.isArray(given[kind] ?? []), `the ${kind} must be a list`);
    site[kind] = (given[kind] ?? []).slice(0, MOST_PLACES + 1).map((place, n) => checkedPlace(kind, place, n + 1));
    checkPlaces(kind, site[kind]);
  }
  return site;
}

// Each place has a line of the file, so that people can edit it.
function siteFileText(site) {
  const list = (kind) => ` "${kind}": [${site[kind].map((place) => `\n  ${JSON.stringify(place)}`).join(",")}\n ]`;
  return `{\n "version": ${SITE_VERSION},\n${list("lines")},\n${list("zones")}\n}\n`;
}
