# The shipped detector. Its checkpoints are chosen on simulated clips, so that the real val
# sequences play no part in training.
data:
  init_args:
    gsd: 0.4
    simulated_share: 0.96
    simulated_validation: true
