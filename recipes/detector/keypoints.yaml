data:
  init_args:
    flight_reuse: 10
    val_samples: 256
trainer:
  max_steps: 9000
  val_check_interval: 1500
