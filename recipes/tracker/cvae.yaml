model:
  init_args:
    optimiser: adam
    weight_decay: 0.01
    trunk_lr_share: 0.03
trainer:
  max_steps: 300
