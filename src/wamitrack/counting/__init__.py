"""Counts of the tracks that cross lines on the ground."""
