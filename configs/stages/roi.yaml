stage: roi
model:
  class_path: wamitrack.lightning_modules.RoiRegressor
  init_args:
    architecture: {}
    lr: 1.0e-2
data:
  class_path: wamitrack.datamodules.WamiDataModule
  init_args:
    anywhere_share: 0.7
    deserted_share: 0.55
    flight_reuse: 16
    clip_reuse: 8  # this network learns from a clip several times faster than a loader can cut one
trainer:
  max_steps: 8000
  val_check_interval: 2000
