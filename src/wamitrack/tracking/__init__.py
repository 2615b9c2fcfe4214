"""Every vehicle's track: association on the ground, in metres and seconds.

At a frame a second a car moves further than the gap to the next, so no single step can be trusted. Every
stage uses Kalman filters of constant velocity, errors that follow Student's t, and an optimal assignment
over nearby pairs alone.

1. Look-ahead. Every plausible tentative track through the unclaimed detections is followed for a few
    frames, and the smoothest become tracklets. Filtering each one backwards tells where each detection goes
    next.
2. Association. Each track's past is compared with each detection's future, in position, velocity and
    length. A slow vehicle that vanished is waited for. A detection that lies on another vehicle and goes as
    it does starts no track.
3. Trajectories. A track is confirmed by enough detections in few enough frames. Its path is then smoothed,
    and its gaps are filled along straight lines, unless it would have more guessed rows than detected ones.

`Tracker(online=True)` looks ahead at nothing: tracklets are followed forwards, and each row is read from its
track's filter as the frame comes.

Under a still camera, a sample of a recording is linked beforehand, and its vehicles measure the tilt.

A vehicle's size is pooled from its boxes, each corrected for the camera's height and tilt. Boxes at the
frame's edge count only if there are no others, and one that is centred on the edge is not linked.
`--appearance` also compares vehicles by the follower's embeddings; it gains little for its time, and so is
off by default.
"""
