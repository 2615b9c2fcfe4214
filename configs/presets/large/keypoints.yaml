model:
  init_args:
    lr: 3.0e-3
    architecture:
      {width: 128, heads: 4, feedforward: 384, encoder_layers: 3, decoder_layers: 2, queries: 16, head_widths: [128, 64]}
trainer:
  max_steps: 60000
  val_check_interval: 2000
