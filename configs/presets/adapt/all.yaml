# A round of `wamitrack adapt`. Every clip is of the footage, since only it shows what the sensor does.
# Model labels favour the vehicles that are found already, so fainter ones and platoons are pasted in.
data:
  init_args:
    gentle_augmentation: true
    pasted_share: 0.9
    simulated_validation: true
    anywhere_share: 0.3
    val_samples: 16
    detail_share: 0.0
