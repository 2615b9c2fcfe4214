model:
  init_args:
    architecture: {widths: [64, 128], latent: 64, codes: 256, groups: 8}
trainer:
  max_steps: 5000
  val_check_interval: 1000
