stage: keypoints
model:
  class_path: wamitrack.lightning_modules.KeypointTransformer
  init_args:
    architecture: {sizes: true}
    lr: 6.0e-3
data:
  class_path: wamitrack.datamodules.WamiDataModule
trainer:
  max_steps: 12000
  val_check_interval: 1000
  callbacks:
    - class_path: wamitrack.callbacks.FreezeCodebook
    - class_path: wamitrack.callbacks.Checkpoints
      init_args: {monitor: val/f1, mode: max}
