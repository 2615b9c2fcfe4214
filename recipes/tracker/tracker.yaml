# One validation, at the end: sixteen simulated chases are too few to choose between checkpoints.
data:
  init_args:
    absent_share: 0.22
    val_samples: 16
trainer:
  max_steps: 9000
  val_check_interval: 9000
