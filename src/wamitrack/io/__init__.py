"""Writing files whole, progress bars, text tables and video."""
