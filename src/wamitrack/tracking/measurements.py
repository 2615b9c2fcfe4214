"""The columns of a matrix of detections, as association and the trails pass them along."""

FRAME, SECONDS = 0, 1
"""The frame's place in the stream, from 0, and its time."""
WHERE = slice(2, 4)
"""On the ground, in metres."""
SCORE, MOVING, ID = 4, 5, 6
STANDING = 7
"""`MOVING` is what the detector says, and this what the frames around say."""
MEASUREMENT_COLUMNS = 8
