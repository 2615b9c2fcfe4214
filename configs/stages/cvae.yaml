stage: cvae
model:
  class_path: wamitrack.lightning_modules.SiameseCvaeTracker
  init_args:
    stage: cvae
    encoding: {}
    lr: 3.0e-3
data:
  class_path: wamitrack.datamodules.RtDataModule
trainer:
  max_steps: 600
  val_check_interval: 300
