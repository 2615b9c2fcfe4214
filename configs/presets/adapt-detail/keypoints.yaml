# The branch knows real vehicles that the simulator cannot draw, and long or fast training would forget them.
model:
  init_args:
    lr: 5.0e-4
    unlabelled_weight: 0.0
data:
  init_args:
    simulated_share: 0.3
    flicker_share: 0.9
    deserted_share: 0.1
    flight_reuse: 32
trainer:
  max_steps: 100
  val_check_interval: 100
