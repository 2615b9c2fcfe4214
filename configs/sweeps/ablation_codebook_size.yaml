# The detector paper's ablation of codebook size. Each trial is a whole pipeline.
name: wamitrack-ablation_codebook_size
project: wamitrack
program: wamitrack
method: grid
metric: {name: val/f1, goal: maximize}
parameters:
  vqvae.model.architecture.codes: {values: [256, 1024, 4096]}
  vqvae.model.architecture.groups: {value: 1}
command:
  - ${env}
  - ${program}
  - pipeline
  - detector
  - --run
  - runs/sweeps/ablation_codebook_size
  - --config
  - wandb
  - --config
  - ${args_json}
