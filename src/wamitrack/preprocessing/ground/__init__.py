"""Each frame's place on the ground, from the footage alone.

1. Alignment. Each frame is registered to a key frame, so errors do not pile up while the view stays. Robust
    weights leave out vehicles and roofs. When the predicted motion is wrong, the search widens to a
    pyramid, then to phase correlation and ORB descriptors.
2. Key frames. One is left when it shares too little of the view. An earlier one that is in view again is
    taken up, which closes the loop if the drift is under about a third of the frame.
3. Adjustment. A key frame is a pinhole camera over a plane, and all are fitted together to the homographies
    between them. Priors hold the tilt, focal length and height unless the footage shows a change, which
    keeps the scale from drifting. A fit that looks straight down is preferred, since parallax and a rolling
    shutter can mimic a tilt.
4. Poses. What two key frames disagree by is spread over the frames before the change, so the ground never
    jumps.
5. Control points. A similarity, an affine map and a homography are fitted between the map and the plane,
    and Akaike's criterion chooses among them. Points are judged by their studentised residuals. One map
    serves a whole segment, so points do not undo drift.

A glitch of up to a second does not end a segment. Roofs that fill most of the view are taken for the
ground, and so may vehicles be, if they move together and are all that shows.
"""

from wamitrack.preprocessing.ground.pyramid import ground_scale
from wamitrack.preprocessing.ground.stabiliser import Stabiliser

__all__ = ["Stabiliser", "ground_scale"]
