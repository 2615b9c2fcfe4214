data:
  init_args:
    clip_reuse: 1
    val_samples: 256
trainer:
  max_steps: 10000
  val_check_interval: 10000
