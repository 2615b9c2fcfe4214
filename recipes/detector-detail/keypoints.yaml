# The shipped detail branch: the teacher's, less a block and a stage, trained on with the teacher's labels too.
# The clips without detail teach the head its sizes. Its heatmaps stay the third round's.
model:
  init_args:
    architecture: {detail: {blocks: [1, 2], context: 2}}
    freeze_base: true
    lr: 2.0e-3
    threshold: 0.25
data:
  init_args:
    batch_size: 26
    simulated_share: 0.18
    stills_share: 0.62
    detail_share: 0.87
    night_share: 0.2
    flight_reuse: 48
    val_samples: 96
trainer:
  precision: bf16-mixed
  max_steps: 5400
  val_check_interval: 900
