model:
  init_args:
    lr: 5.0e-3
    threshold: 0.4
data:
  init_args:
    clip_reuse: 1
    val_samples: 256
trainer:
  max_steps: 8000
  val_check_interval: 8000
