model:
  init_args:
    lr: 2.0e-3
    threshold: 0.3  # doubtful vehicles are never punished, so scores come out a little high
    unlabelled_weight: 0.1  # or only the pasted vehicles would teach what is parked, and nothing what is not
trainer:
  max_steps: 300
  val_check_interval: 300
