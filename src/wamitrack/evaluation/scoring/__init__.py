"""Scoring a result file, or a model over a data set for the table that a paper would print.

- Detections are matched to make as many pairs as possible, and of those the shortest. Where the scale is
  unknown and the labels are boxes, the radius is 5 m by their size, but at least 10 px.
- HOTA's similarity falls evenly from 1 to 0 at twice the radius, as in TrackEval's Euclidean benchmark.
  MOTA keeps a lost vehicle's last pairing if that still holds, as motmetrics does.
- Without `--all`, `score` leaves out the labels with `moving=0` and the tracks on them. `evaluate` gives
  the tracks' figures both with and without them.
- LaSOT's toolkit takes a true box with a coordinate of 0 or less as a miss for success and a hit for
  precision. Here it is scored like any other. Training and `score` convert the sets whose pixels count from
  1, but `evaluate` compares two files of boxes as they are written.
- Intervals come from 2,000 resamples with a fixed seed, and are widened by Student's t where clusters are
  few. They are too narrow where whole stretches of frames fail together, and have no width where there are
  no errors.
- With `--protocol wpafb`, `evaluate` carries an area by the truth's latitudes and longitudes, and `score`
  by registration, so they may differ by a few vehicles at its edges.
"""
