# In unfamiliar footage vehicles are faint, and a region too many costs only time.
model:
  init_args:
    lr: 4.0e-3
    threshold: 0.25
data:
  init_args:
    clip_reuse: 1  # so short a run needs every clip to be new
trainer:
  max_steps: 75
  val_check_interval: 75
