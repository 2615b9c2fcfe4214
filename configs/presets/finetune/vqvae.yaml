model:
  init_args:
    lr: 1.0e-3
