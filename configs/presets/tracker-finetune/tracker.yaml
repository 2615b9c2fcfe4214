# For `--init`, on a few clips. At the stage's own rate, the first steps undo what the weights knew.
model:
  init_args:
    lr: 3.0e-4
    trunk_lr_share: 0.3
    freeze_stem: true
data:
  init_args:
    simulated_share: 0.4  # a few clips hold too few look-alikes and occlusions to keep those in mind
trainer:
  max_steps: 1000
  val_check_interval: 200
