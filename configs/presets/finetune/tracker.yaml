# At the stage's own rate, the first steps undo what the weights knew.
model:
  init_args:
    lr: 3.0e-4
    trunk_lr_share: 0.3
    freeze_stem: true
data:
  init_args:
    val_pieces: 8  # one or two whole clips cannot tell a gain from chance
trainer:
  max_steps: 1000
  val_check_interval: 200
