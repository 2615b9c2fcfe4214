data:
  init_args:
    val_samples: 256
trainer:
  val_check_interval: 2000
