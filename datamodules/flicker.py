"""Showing a simulated clip as another sensor would, by adding what flickers in that sensor's own footage.

Noise, stripes and flashes come along unmodelled, and the labels stay exact down to the faintest vehicle.
"""

from dataclasses import replace

import cv2
import numpy as np

from wamitrack.data.vehicles import Vehicles

from .augmentation import LabelledClip

# Augmentation lowers a clip's contrast more often than it raises it, and this undoes that.
GAIN = 1.5
# What flicker cannot show is left to chance. This share of clips is a negative, as from a thermal camera.
NEGATIVE_SHARE = 0.4
# This share has soft optics.
SOFT_SHARE = 0.5
# The sigma of their blur.
SOFTNESS_PX = 0.6


def with_flicker(simulated: LabelledClip, recorded: LabelledClip, rng: np.random.Generator) -> LabelledClip:
    frames = simulated.frames * np.float32(-GAIN if rng.random() < NEGATIVE_SHARE else GAIN)
    if rng.random() < SOFT_SHARE:
        frames = np.stack([cv2.GaussianBlur(frame, (0, 0), SOFTNESS_PX) for frame in frames])
    # The recorded clip's traffic comes along too, without its road.
    moving = recorded.vehicles.moving
    strays = replace(recorded.vehicles[moving], doubtful=np.ones(moving.sum(), bool))
    masks = simulated.masks.copy()
    if recorded.ignored is not None:  # and so does the traffic that has no labels
        masks[:-1] &= ~recorded.ignored
    return replace(
        simulated,
        masks=masks,
        detail=None,
        frames=frames + recorded.frames - recorded.frames.mean(axis=0),
        vehicles=Vehicles.join([simulated.vehicles, strays]),
        frame_of=np.concatenate([simulated.frame_of, recorded.frame_of[moving]]),
    )
