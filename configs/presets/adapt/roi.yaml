model:
  init_args:
    lr: 4.0e-3
trainer:
  max_steps: 300
  val_check_interval: 300
