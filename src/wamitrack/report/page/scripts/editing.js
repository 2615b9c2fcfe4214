// Changes to the lines and zones. Each makes a new site, so that undoing is going back to the one before.
"use strict";

const past = [], future = [];
let lastGesture = null;

// Changes that name the same `gesture` one after the other, as a held arrow key's do, are undone together.
function commit(site, gesture = null) {
  if (!gesture || gesture !== lastGesture) past.push(state.site);
  lastGesture = gesture;
  future.length = 0;
  update({ site });
}

function travel(from, to) {
  if (!from.length) return;
  to.push(state.site);
  lastGesture = null;
  update({ site: from.pop(), drag: null });
}

const undo = () => travel(past, future);
const redo = () => travel(future, past);

// Returns whether an edit was made. If it breaks a rule, the user is told which.
function attempt(edit) {
  try {
    edit();
    return true;
  } catch (error) {
    if (!(error instanceof SiteError)) throw error;
    announce(`${capitalised(error.message)}.`);
    return false;
  }
}

function commitPlaces(kind, places, gesture) {
  checkPlaces(kind, places);
  commit({ ...state.site, [kind]: places }, gesture);
}

// `points` are on the shown frame's plane.
function addPlace(kind, points) {
  const places = state.site[kind];
  let number = places.length + 1;
  while (places.some(({ name }) => name === String(number))) number++;
  commitPlaces(kind, [...places, { name: String(number), ...asWritten(kind, points) }]);
}

function movePoint(kind, number, corner, point, gesture) {
  const places = state.site[kind], points = onPlane(places[number]).points.with(corner, point);
  commitPlaces(kind, places.with(number, { name: places[number].name, ...asWritten(kind, points) }), gesture);
}

function renamePlace(kind, number, name) {
  const places = state.site[kind];
  commitPlaces(kind, places.with(number, { ...places[number], name: checkedName(name) }));
}

const removePlace = (kind, number) => commitPlaces(kind, state.site[kind].toSpliced(number, 1));
const removeAllPlaces = () => commit({ ...state.site, lines: [], zones: [] });
