model:
  init_args:
    lr: 2.0e-3
trainer:
  max_steps: 600
  val_check_interval: 600
