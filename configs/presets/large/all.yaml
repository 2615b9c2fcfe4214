# The default design, wider and for longer, for GPUs.
data:
  init_args:
    batch_size: 256
    val_samples: 4096
trainer:
  log_every_n_steps: 50
