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
    lr: 1.0e-2
    sigma: 1.5
    ceiling: null
    architecture: {frames: 5, tile: 128, reduction: 1, temporal_contrast: false, width: 32, layers: 3}
trainer:
  max_steps: 75000
  val_check_interval: 7500
