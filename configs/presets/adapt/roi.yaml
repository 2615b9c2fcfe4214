# In unfamiliar footage vehicles are faint, and a region too many costs only time.
model:
  init_args:
    lr: 4.0e-3
    threshold: 0.25
trainer:
  max_steps: 150
  val_check_interval: 150
