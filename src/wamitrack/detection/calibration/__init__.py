"""Measuring the scale and the frame spacing from the traffic, where they are not stated."""
