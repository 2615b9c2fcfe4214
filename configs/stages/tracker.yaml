stage: tracker
model:
  class_path: wamitrack.lightning_modules.SiameseCvaeTracker
  init_args:
    stage: tracker
    architecture: {}
    policy: {}
    lr: 3.0e-3
data:
  class_path: wamitrack.datamodules.RtDataModule
trainer:
  max_steps: 12000
  val_check_interval: 2000
  callbacks:
    - class_path: wamitrack.callbacks.Checkpoints
      init_args: {monitor: val/success, mode: max}
