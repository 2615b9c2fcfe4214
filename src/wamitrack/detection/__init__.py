"""Inference: regions, then heatmaps, then points.

`detect` searches every frame. `track` searches about five a second, makes its clips of those alone, and
gives the frames in between their rows from the tracks. Small frames are searched side by side.
"""
