# The detector paper's ablation of clip length. Each trial is a whole pipeline.
name: wamitrack-ablation_clip_length
project: wamitrack
program: wamitrack
method: grid
metric: {name: val/f1, goal: maximize}
parameters:
  vqvae.model.architecture.frames: {values: [3, 5, 8, 16]}
command:
  - ${env}
  - ${program}
  - pipeline
  - detector
  - --run
  - runs/sweeps/ablation_clip_length
  - --config
  - wandb
  - --config
  - ${args_json}
