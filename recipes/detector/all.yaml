# The shipped detector's first round: nearly all simulation. Checkpoints are chosen on simulated
# clips, so that the real val sequences play no part in training.
data:
  init_args:
    gsd: 0.4
    simulated_share: 0.98
    simulated_validation: true
    flight_reuse: 16
