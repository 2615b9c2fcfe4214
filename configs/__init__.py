"""Packaged configs: stages, presets and hardware."""
