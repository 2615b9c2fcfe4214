# One validation, at the end: a few simulated chases are too few to choose between checkpoints.
model:
  init_args:
    architecture: {head: hourglass, width: 48, layers: 2}
    policy: {crowd_margin: 4.0}
    trunk_lr_share: 0.12
    box_weight: 8.0
data:
  init_args:
    absent_share: 0.18
    near_share: 0.8
    pair_reuse: 3
    val_samples: 8
trainer:
  max_steps: 29400
  val_check_interval: 1000000
