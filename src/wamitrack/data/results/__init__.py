"""What `detect`, `track` and `follow` return, and the files that it is written to."""
