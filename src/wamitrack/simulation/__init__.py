"""A traffic simulator: ground, roads, traffic and clutter, filmed by an imperfect camera."""

from wamitrack.simulation.flight import Flight, RenderedFrame
from wamitrack.simulation.ground import Stills
from wamitrack.simulation.world import FlightPlan

__all__ = ["Flight", "FlightPlan", "RenderedFrame", "Stills"]
