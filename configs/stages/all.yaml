# Under every stage. A run is counted in steps unless `trainer.max_epochs` is given.
seed_everything: 0
trainer:
  devices: 1
  max_epochs: -1
  check_val_every_n_epoch: null
  num_sanity_val_steps: 0
  log_every_n_steps: 25
  enable_model_summary: false
  gradient_clip_val: 5.0
  callbacks:
    - class_path: wamitrack.callbacks.DistributedMetrics
    - class_path: wamitrack.callbacks.LogAttentionMaps
    - class_path: wamitrack.callbacks.Checkpoints
