model:
  init_args:
    lr: 1.0e-3
    encoding: {encoder: alexnet, width: 1.0, embedding: 256, template: 127, search: 255, stretch: false}
trainer:
  max_steps: 50000
  val_check_interval: 5000
