data:
  init_args:
    working_gsd: 0.5
    refine_registration: false
    anywhere_share: 0.0
    deserted_share: 0.0
    train_samples: 60000
model:
  init_args:
    lr: 1.0e-4
    train_encoder: false
    largest_diameter: 20
    architecture:
      width: 384
      heads: 4
      feedforward: 2048
      encoder_layers: 6
      decoder_layers: 6
      queries: 30
      window: null
      dropout: 0.1
      head_widths: [128, 64]
      head_norm: layer
      join_encoded: false
      skip: false
      smooth: false
      sizes: false
trainer:
  callbacks:
    - class_path: wamitrack.callbacks.DistributedMetrics
      init_args: {radius: 10.0}  # the paper's 5 m, at 0.5 m a pixel
  max_steps: 135000
  val_check_interval: 7500
