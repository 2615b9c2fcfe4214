// The list of lines and zones, the site file, and the command that repeats the counts.
"use strict";

const SITE_FILE = "site.json";

function describePlace(kind, place) {
  const { problem, segment } = onPlane(place), measured = measure(kind, place);
  if (problem) return `${problem} It is not counted.`;
  const where = segmentCount > 1 ? [`segment ${segment}`] : [];
  if (measured.isUnseen) return ["Never in view", ...where].join(" · ");
  const figures = kind === "lines"
    ? directionsOf(place.points).map((name, way) => `${formatNumber(measured.totals[way])} ${name}`)
    : [plural(measured.vehicles, "vehicle"), `longest queue ${greatest(measured.queue.standing, 0)}`];
  return [...figures, ...where].join(" · ");
}

// An entry stays while its number does, so that it keeps the focus through a change.
function makeEntry(kind, number) {
  const entry = byId("place").content.firstElementChild.cloneNode(true), name = entry.querySelector("input");
  entry.querySelector(".kind").textContent = capitalised(KINDS[kind]);
  name.onchange = () => {
    attempt(() => renamePlace(kind, number, name.value));
    name.value = state.site[kind][number].name;
  };
  entry.querySelector(".show").onclick = () => lookAtPlace(state.site[kind][number]);
  entry.querySelector(".remove").onclick = () => {
    removePlace(kind, number);
    if (!entry.isConnected) byId("undo").focus();
  };
  return entry;
}

function showPlaces(kind) {
  const list = byId(`${KINDS[kind]}-list`), places = state.site[kind];
  while (list.children.length > places.length) list.lastChild.remove();
  places.forEach((place, number) => {
    const entry = list.children[number] ?? list.appendChild(makeEntry(kind, number));
    entry.querySelector("input").value = place.name;
    entry.querySelector(".figures").textContent = describePlace(kind, place);
    for (const button of entry.querySelectorAll("button")) button.setAttribute("aria-label", `${button.textContent} ${labelOf(kind, place)}`);
  });
}

// Lines that have only their numbers need no file.
function countCommand() {
  const { lines, zones } = state.site;
  const asOption = ({ points, frame, segment }) =>
    `--line ${points.flat()}` + (frame !== undefined ? `,frame=${frame}` : segment ? `,segment=${segment}` : "");
  const needsFile = zones.length || lines.some(({ name }, n) => name !== String(n + 1));
  const places = needsFile ? [`--site ${SITE_FILE}`] : lines.map(asOption);
  return [report.command, ...places, `--interval ${state.interval}`, "--out counts.csv"].join(" ");
}

async function openSiteFile({ target }) {
  const [file] = target.files;
  if (!file) return;
  try {
    commit(await readSiteFile(file));
    announce(`Opened ${file.name}: ${plural(state.site.lines.length, "line")} and ${plural(state.site.zones.length, "zone")}.`);
  } catch (error) {
    if (!(error instanceof SiteError)) throw error;
    announce(`${file.name}: ${error.message}.`);
  }
  target.value = ""; // or choosing the same file again would be no change
}

function saveSiteFile() {
  download(SITE_FILE, siteFileText(state.site));
  safeSite = state.site;
}

function setUpSitePanel() {
  byId("site").hidden = false;
  const actions = { undo, redo, clear: removeAllPlaces, save: saveSiteFile, open: () => byId("site-file").click() };
  for (const [id, action] of Object.entries(actions)) byId(id).onclick = action;
  byId("site-file").onchange = openSiteFile;
  watch(["site"], () => {
    Object.keys(KINDS).forEach(showPlaces);
    const count = allPlaces().length;
    for (const [id, has] of Object.entries({ undo: past.length, redo: future.length, clear: count, save: count })) byId(id).disabled = !has;
    byId("hint").hidden = !!count;
    byId("sending").hidden = !count || state.site === report.site;
  });
  watch(["site", "interval"], () => (byId("command").textContent = countCommand()));
}
