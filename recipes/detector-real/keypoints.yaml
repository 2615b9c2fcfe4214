model:
  init_args:
    lr: 4.0e-3
    stationary_weight: 0.5
    unlabelled_weight: 0.1
    threshold: 0.28
data:
  init_args:
    batch_size: 128
trainer:
  max_steps: 13500
  val_check_interval: 13500
