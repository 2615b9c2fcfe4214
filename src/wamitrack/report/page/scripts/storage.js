// Keeping the user's work in the browser. Pages that are opened from disk may all share one store, so each
// report has a key of its own.
"use strict";

const STORAGE_KEY = `wamitrack report ${report.id}`;
// The site that would come back after a reload, or that the user has saved as a file.
let safeSite = report.site;

// A browser may refuse storage altogether, or have no room left.
function readStored(store, key = STORAGE_KEY) {
  try {
    return JSON.parse(window[store].getItem(key));
  } catch {
    return null;
  }
}

function writeStored(store, content, key = STORAGE_KEY) {
  try {
    window[store].setItem(key, JSON.stringify(content));
    return true;
  } catch {
    return false;
  }
}

// `given` is the site that the report came with. One that is written again with another starts from that.
function restoreSite() {
  const stored = readStored("localStorage"), same = (a, b) => JSON.stringify(a) === JSON.stringify(b);
  if (!stored || same(stored.site, state.site)) return;
  if (same(stored.given, report.site) || !allPlaces().length) {
    update({ site: (safeSite = stored.site) });
  } else {
    past.push(stored.site);
    announce("This report came with a new site file. Undo brings back what you had drawn.");
  }
}

function keepSite() {
  restoreSite();
  let last = state.site;
  watch(["site"], () => {
    if (state.site === last) return;
    last = state.site;
    const isKept = writeStored("localStorage", { given: report.site, site: state.site });
    if (isKept) safeSite = state.site;
    byId("unkept").hidden = isKept;
  });
  // Another tab has changed it, and the next change here must not overwrite that.
  addEventListener("storage", ({ key, newValue }) => {
    if (key === STORAGE_KEY && newValue) commit((last = safeSite = JSON.parse(newValue).site));
  });
  addEventListener("beforeunload", (event) => {
    if (document.activeElement.matches(".places input")) document.activeElement.blur(); // which takes the name that is being typed
    if (state.site !== safeSite) event.preventDefault();
  });
}

// The frame, the least score and the other controls last for as long as the tab does.
function keepControls() {
  for (const [key, value] of Object.entries(readStored("sessionStorage") ?? {})) restorers[key]?.(value);
  addEventListener("pagehide", () => {
    update({ playing: false });
    writeStored("sessionStorage", Object.fromEntries(Object.keys(restorers).map((key) => [key, state[key]])));
  });
}
