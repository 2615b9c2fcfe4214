stage: vqvae
model:
  class_path: wamitrack.lightning_modules.VqVae
  init_args:
    architecture: {}
    lr: 4.0e-3
data:
  class_path: wamitrack.datamodules.WamiDataModule
  init_args:
    clip_reuse: 2  # or one loader worker falls behind
trainer:
  max_steps: 600
  val_check_interval: 300
