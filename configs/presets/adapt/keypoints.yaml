model:
  init_args:
    lr: 3.0e-3
trainer:
  max_steps: 500
  val_check_interval: 500
