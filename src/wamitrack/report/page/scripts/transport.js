// Playing and stepping.
"use strict";

// Without a stated rate, frames are played at this many a second.
const PLAYBACK_FPS = 4;
// A 60 Hz screen is redrawn about this often, so faster playback skips frames.
const REDRAW_MS = 16;
let nextTick = null, dueAt = 0;

const stepFrames = (by) => update({ index: Math.max(0, Math.min(lastIndex, state.index + by)), playing: false });
const togglePlaying = () => update({ playing: !state.playing });

function tick(now) {
  const wait = 1000 / ((report.fps ?? PLAYBACK_FPS) * state.rate), stride = Math.max(Math.round(REDRAW_MS / wait), 1);
  const next = state.index === lastIndex ? 0 : Math.min(state.index + stride, lastIndex);
  nextTick = requestAnimationFrame(tick);
  // Asking loads it, so the next frame is fetched while this one shows.
  if (isLoaded(next) && now >= dueAt) {
    dueAt = Math.max(dueAt + wait * stride, now - wait);
    update({ index: next });
  }
}

function describeFrame() {
  const { number, seconds, segment, levels } = shownFrame();
  const facts = [seconds !== null && formatTime(seconds), segmentCount > 1 && segment && `segment ${segment}`, !levels && "unreadable"];
  return [`Frame ${number}`, ...facts.filter(Boolean)].join(", ");
}

function setUpTransport() {
  byId("frame").max = lastIndex;
  bind("frame", "index", Number);
  bind("rate", "rate", Number);
  bind("stabilised", "stabilised", Boolean);
  byId("play").onclick = togglePlaying;
  byId("back").onclick = () => stepFrames(-1);
  byId("forward").onclick = () => stepFrames(1);
  watch(["index"], () => (byId("when").textContent = describeFrame()));
  watch(["playing"], () => {
    byId("play").textContent = state.playing ? "Pause" : "Play";
    cancelAnimationFrame(nextTick);
    dueAt = performance.now();
    if (state.playing) nextTick = requestAnimationFrame(tick);
  });
}
