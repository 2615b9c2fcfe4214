# Under your own configs and flags, whenever `fit` or `pipeline` has `--init`.
trainer:
  num_sanity_val_steps: -1  # scores the starting weights
  callbacks:
    - class_path: wamitrack.callbacks.KeepStartingWeights
