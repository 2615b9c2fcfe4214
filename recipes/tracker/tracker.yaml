# One validation, at the end: sixteen simulated chases are too few to choose between checkpoints.
# The encoder starts from ImageNet alone: starting from the cvae stage measured no better (docs/figures.md).
model:
  init_args:
    from_scratch: true
data:
  init_args:
    absent_share: 0.22
    val_samples: 16
trainer:
  max_steps: 9000
  val_check_interval: 9000
