"""Points, boxes and homographies, and one-to-one assignment."""
