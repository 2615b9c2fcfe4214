# A round of `wamitrack adapt`. Model labels favour the vehicles that are found already, so most clips
# are simulated ones under the footage's own flicker.
data:
  init_args:
    simulated_share: 0.7
    flicker_share: 0.9
    pasted_share: 0.9
    simulated_validation: true
    anywhere_share: 0.3
    deserted_share: 0.1
    flight_reuse: 32
    val_samples: 16
    detail_share: 0.0
