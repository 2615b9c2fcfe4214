// Lines and zones, between the pixels that a site file gives them in and the plane that they are counted on.
"use strict";

// Points are given on the ground while one of its pixels spans no more than so many of the frame's.
const COARSEST_GROUND_PX = 5;

// A place that has only its number is called "Line 2".
const labelOf = (kind, { name }) => (/^\d+$/.test(name) ? `${capitalised(KINDS[kind])} ${name}` : name);

const allPlaces = () => Object.keys(KINDS).flatMap((kind) => state.site[kind].map((place, number) => ({ kind, place, number })));

// Returns a place's `segment` and its `points` on that segment's plane; or else the `problem`, and no segment.
function onPlane({ points, segment = 1, frame }) {
  const toGround = report.plane_to_ground[segment];
  const pose = frame === undefined ? toGround && { segment, to_plane: invert(toGround) } : poseOfFrame(frame);
  const placed = pose && projectAll(pose.to_plane, points);
  if (placed?.every(isPoint)) return { segment: pose.segment, points: placed };
  const missing = frame === undefined ? `segment ${segment}` : `frame ${frame} on the ground`;
  return { points, problem: pose ? "One of its points is above the horizon." : `This report has no ${missing}.` };
}

const poseOfFrame = (frame) => report.site_poses[frame] ?? report.frames.find(({ number, stored }) => stored && number === frame);

// Returns points on the shown frame's plane as a site file gives them, in rounded pixels.
// Far from where a tilted camera began, the first frame's pixels are too coarse, and this frame's are used.
function asWritten(kind, points) {
  const { number, segment, stored, to_plane } = shownFrame(), toGround = report.plane_to_ground[segment];
  const groundToFrame = invert(multiply(toGround, to_plane));
  const isFine = projectAll(toGround, points).every(([x, y]) => {
    const [at, ...neighbours] = projectAll(groundToFrame, [[x, y], [x + 0.1, y], [x, y + 0.1]]);
    return neighbours.every((neighbour) => distance(neighbour, at) <= 0.1 * COARSEST_GROUND_PX);
  });
  const inFrame = stored && !isFine, decimals = isFine || inFrame ? 1 : 4;
  const pixels = projectAll(inFrame ? invert(to_plane) : toGround, points).map((point) => point.map((value) => +value.toFixed(decimals)));
  const written = { points: pixels, ...(inFrame ? { frame: number } : segment > 1 ? { segment } : {}) };
  demand(!onPlane(written).problem, "a point must be on the ground, below the horizon");
  checkShape(kind, pixels);
  return written;
}

// Returns a place's points on screen, or null if it is in another segment or partly behind the camera.
function onScreen({ segment, points }) {
  const shown = projectAll(toScreen(planeToView()), points);
  return segment === shownFrame().segment && shown.every(isPoint) ? shown : null;
}

// Returns the plane's points that a frame's tiles show, as a test.
function seenIn({ to_plane, window: { left, top, width, height } }) {
  const toFrame = invert(to_plane);
  return (point) => {
    const [x, y] = project(toFrame, ...point);
    return x >= left - 0.5 && y >= top - 0.5 && x < left + width - 0.5 && y < top + height - 0.5;
  };
}

// Goes to a place: in this frame if that shows it, and otherwise in the first that does.
function lookAtPlace(place) {
  const { segment, points } = onPlane(place), middle = middleOf(points);
  const shows = (frame) => frame.segment === segment && seenIn(frame)(middle);
  const index = shows(shownFrame()) ? state.index : report.frames.findIndex(shows);
  if (index < 0) announce("No frame of this report shows its middle.");
  else lookAt(index, project(invert(report.frames[index].to_plane), ...middle), map.getZoom());
}
