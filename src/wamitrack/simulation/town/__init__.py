"""A procedural town in colour, with a signalled junction. It is for showing and trying, not for training."""

from wamitrack.simulation.town.flight import TownFlight, TownFrame, TownPlan

__all__ = ["TownFlight", "TownFrame", "TownPlan"]
