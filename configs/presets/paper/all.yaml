# Both papers as published. docs/methods.md marks the values that they leave open.
model:
  init_args:
    optimiser: adam
    schedule: constant
    weight_decay: 0.0
data:
  init_args:
    batch_size: 8
trainer:
  gradient_clip_val: null
