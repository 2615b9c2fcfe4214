"""Inference: regions, then heatmaps, then points."""
