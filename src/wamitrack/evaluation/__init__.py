"""Metrics, scoring a result file or a data set, and inspecting a data set."""
