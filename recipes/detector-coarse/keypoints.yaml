# The fourth round, on coarse clips alone: sizes, real parked vehicles, and scores like the detail branch's.
model:
  init_args:
    loss: quality_focal
    lr: 1.0e-3
    beta: 0.0
    stationary_weight: 0.5
    threshold: 0.5
data:
  init_args:
    batch_size: 32
    detail_gsd: null
    detail_share: 0.0
    simulated_share: 0.6
    stills_share: 0.3
    pasted_share: 0.6
    flight_reuse: 32
    simulated_validation: true
    val_samples: 256
trainer:
  precision: bf16-mixed
  max_steps: 2400
  val_check_interval: 1200
