data:
  init_args:
    flight_reuse: 16
    val_samples: 64
trainer:
  max_steps: 400
