"""Every vehicle's track: association on the ground, in metres and seconds."""
