"""Fine-tuning on footage that has no labels, from model labels that tracks confirm.

1. Excerpts are taken from all over the footage, at the detector's scale and frame spacing.
2. The detector's proposals, faint ones too, are linked on the ground. One is confirmed if its track keeps a
    steady course, doubtful if it creeps or lies where confirmed vehicles drive, and otherwise refuted.
    Doubtful ones go to `doubtful.csv`. Where clutter scores high, tracks must score higher too.
3. Training is on the footage's own clips, with more vehicles pasted in. By default the new model then labels
    the excerpts again, and trains once more.
4. The threshold is chosen by the share of proposals that are refuted at each score.
5. The end of each excerpt is held back. There both models are scored against the vehicles that either one
    confirms, and the new one is kept only after a clear gain.

It needs 30 confirmed points to begin. A model that is adapted to coarse footage no longer reads detail.
"""
