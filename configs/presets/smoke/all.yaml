# Every part runs, in seconds on a CPU. Nothing useful is learned.
data:
  init_args:
    batch_size: 4
    samples_per_epoch: 16
    num_workers: 0
    val_samples: 8
trainer:
  max_steps: 6
  val_check_interval: 3
  log_every_n_steps: 1
  callbacks:
    - class_path: wamitrack.callbacks.LogAttentionMaps
      init_args: {samples: 1}
