# The branch knows real vehicles that the simulator cannot draw, and long or fast training would forget them.
model:
  init_args:
    lr: 5.0e-4
data:
  init_args:
    simulated_share: 0.3
trainer:
  max_steps: 200
  val_check_interval: 200
