"""From footage to what the networks read: grey frames, registration, clips, tiles and crops."""
