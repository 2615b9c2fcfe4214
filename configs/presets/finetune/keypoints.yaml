model:
  init_args:
    lr: 2.0e-3
    rehearse: true  # keeps the sizes and the parked vehicles that the labels may leave out
data:
  init_args:
    gentle_augmentation: true
    pasted_share: 0.9  # a few flights hold too few kinds of vehicle, and too few speeds
    paste_faint: true
trainer:
  max_steps: 1000
  val_check_interval: 250
