"""Scoring a result file, or a model over a data set for the table that a paper would print."""
