"""Counts of the tracks that cross lines on the ground.

A vehicle has changed sides when it is 2.5 m past a line, or when its track ends there after coming that
far. A track that begins within 2 m of where another ended standing is taken to begin at that spot, so an id
that breaks on a line adds no crossing. Turns and origins fall in the interval of their first crossing.

A queue is measured along the way that its vehicles pass through the zone, or along the zone's longest side
if none moves. A vehicle without a box is taken to be 4.5 m long. Without `--stationary`, a zone's figures
are lower bounds.

Speeds are the rows' own, and are measured only where a file has none. Rows whose id is in two places in one
frame are not counted, and a file with over 2% of them is refused. Clock times run on past midnight, but do
not change for summer time.

A site holds up to 200 lines and 200 zones, and a zone up to 1,000 corners. A place may have a `segment` in
place of a `frame`; its points are then in the pixels of that segment's first frame. A name that a
spreadsheet would run as a formula gets a `'` in front in CSV.
"""
