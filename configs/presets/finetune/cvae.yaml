model:
  init_args:
    lr: 3.0e-4
