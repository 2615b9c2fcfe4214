model:
  init_args:
    architecture: {width: 128, layers: 5}
trainer:
  max_steps: 60000
  val_check_interval: 4000
