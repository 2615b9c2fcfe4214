model:
  init_args:
    architecture: {width: 8, tile: 32}
