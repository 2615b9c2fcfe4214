# The shipped detail branch: the teacher's, less a block and a stage, trained on with the teacher's labels too.
model:
  init_args:
    architecture: {detail: {blocks: [1, 2], context: 2}}
    detail_only: true
    lr: 2.0e-3
    threshold: 0.5
data:
  init_args:
    batch_size: 24
    simulated_share: 0.15
    stills_share: 0.62
    detail_share: 1.0
    night_share: 0.2
    flight_reuse: 48
    val_samples: 96
trainer:
  precision: bf16-mixed
  max_steps: 7000
  val_check_interval: 1000
