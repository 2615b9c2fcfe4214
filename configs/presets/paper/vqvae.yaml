data:
  init_args:
    working_gsd: 0.5
    refine_registration: false
    anywhere_share: 0.0
    deserted_share: 0.0
    clip_reuse: 1
    train_samples: 60000
model:
  init_args:
    lr: 1.0e-4
    commitment: 0.25
    architecture:
      frames: 5
      tile: 128
      temporal_contrast: false
      widths: [128, 256]
      latent: 256
      codes: 1024
      groups: 1
      moving_average: false
trainer:
  max_steps: 75000
  val_check_interval: 7500
