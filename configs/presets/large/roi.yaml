model:
  init_args:
    architecture: {width: 32, layers: 2, tile: 64}
trainer:
  max_steps: 20000
  val_check_interval: 4000
