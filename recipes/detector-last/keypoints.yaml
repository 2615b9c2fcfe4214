# The shipped detector's last round, over detector-real: a short one, on the second round's labels.
# Real clutter scores a little higher than simulated clutter, so the threshold is set on the
# development sets, above the one that validation would choose.
model:
  init_args:
    lr: 1.5e-3
    stationary_weight: 0.7
    unlabelled_weight: 0.03
    threshold: 0.285
trainer:
  max_steps: 4500
  val_check_interval: 4500
