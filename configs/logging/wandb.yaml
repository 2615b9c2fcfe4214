# Log to Weights & Biases as well as to metrics.csv. The run's id, name and folder are filled in
# from --run. WANDB_PROJECT, WANDB_ENTITY and WANDB_MODE=offline work as usual.
trainer:
  logger:
    class_path: lightning.pytorch.loggers.WandbLogger
    init_args:
      project: wamitrack
