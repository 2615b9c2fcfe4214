model:
  init_args:
    lr: 2.0e-3
data:
  init_args:
    gentle_augmentation: true
    pasted_share: 0.9
trainer:
  max_steps: 300
  val_check_interval: 150
