# Real clutter scores a little higher than simulated clutter, so the threshold is set, on the
# development sets, above the one that validation would choose.
model:
  init_args:
    threshold: 0.27
data:
  init_args:
    flight_reuse: 10
    val_samples: 256
trainer:
  max_steps: 22000
  val_check_interval: 11000
