model:
  init_args:
    architecture: {widths: [8, 8], latent: 8, codes: 16, groups: 2}
