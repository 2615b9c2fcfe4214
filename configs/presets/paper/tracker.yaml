model:
  init_args:
    lr: 1.0e-3
    architecture: {head: correlation}
    # The maximum of one correlation, and a memory that is written in every frame.
    policy:
      doubt: 0.0
      largest_drop: null
      write_rate: 0.01
      write_every: 1
      write_above: 0.0
      lost_below: 0.0
      nearness: 0.0
      follow_camera: false
      extra_fields: 0
data:
  init_args:
    absent_share: 0.0
trainer:
  max_steps: 300000
  val_check_interval: 10000
