"""Running a model over a data set, for the table that a paper would print."""
