model:
  init_args:
    architecture: {width: 8, feedforward: 16, queries: 2, head_widths: [8, 8]}
