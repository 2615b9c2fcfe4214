model:
  init_args:
    encoding: {width: 2.0, embedding: 96, template: 97, search: 193}
trainer:
  max_steps: 5000
  val_check_interval: 1000
