model:
  init_args:
    architecture: {width: 8, layers: 1}
