"""Trained weights: in checkpoints, in model folders, and running."""
