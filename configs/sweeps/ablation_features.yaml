# The detector paper's ablation of features.
name: wamitrack-ablation_features
project: wamitrack
program: wamitrack
method: grid
metric: {name: val/f1, goal: maximize}
parameters:
  model.architecture.features: {values: [vqvae, cnn, transformer]}
command:
  - ${env}
  - ${program}
  - fit
  - --config
  - keypoints
  - --model.vqvae
  - shipped
  - --run
  - runs/sweeps/ablation_features
  - --config
  - wandb
  - --config
  - ${args_json}
