model:
  init_args:
    architecture: {width: 32, feedforward: 64, head_widths: [64, 32]}
    stationary_weight: 0.5
    threshold: 0.28
data:
  init_args:
    batch_size: 128
trainer:
  max_steps: 14000
  val_check_interval: 14000
