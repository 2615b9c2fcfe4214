"""Following any target from one box: crops, matching, memory and search."""
