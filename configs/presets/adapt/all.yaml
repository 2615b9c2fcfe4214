# A round of `wamitrack adapt`. Some simulation keeps what the footage does not show from being forgotten.
data:
  init_args:
    simulated_share: 0.1
    simulated_validation: true
    pasted_share: 0.9
    anywhere_share: 0.4
    flight_reuse: 32
    val_samples: 16
