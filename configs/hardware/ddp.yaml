# What several GPUs want. Add --trainer.devices N to use fewer than all of them.
trainer:
  accelerator: gpu
  devices: auto
  strategy: ddp
  precision: bf16-mixed
  sync_batchnorm: true
