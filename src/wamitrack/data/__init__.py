"""Footage, labels, data sets and result files."""
