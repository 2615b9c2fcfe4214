"""The largest input that is taken on. Anything beyond is refused before memory is spent on it."""

# A full-resolution WPAFB frame is 0.7 GB.
LARGEST_FRAME_BYTES = 4 * 2**30
# WPAFB has 1,025 frames, and nine hours of video at 30 a second have fewer than this.
MOST_FRAMES = 1_000_000
# WPAFB's truth has over a million rows.
MOST_LABEL_ROWS = 50_000_000
LARGEST_LABEL_BYTES = 4 * 2**30
# JSON is parsed whole, into several times its size.
LARGEST_JSON_BYTES = 2**30
