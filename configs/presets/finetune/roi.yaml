model:
  init_args:
    lr: 2.0e-3
    threshold: 0.2  # in unfamiliar footage vehicles are faint, and a region too many costs only time
data:
  init_args:
    gentle_augmentation: true
    pasted_share: 0.9
trainer:
  max_steps: 300
  val_check_interval: 150
