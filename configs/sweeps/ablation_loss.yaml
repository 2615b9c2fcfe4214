# The detector paper's ablation of losses: cross-entropy or focal, with or without the shape prior.
name: wamitrack-ablation_loss
project: wamitrack
program: wamitrack
method: grid
metric: {name: val/f1, goal: maximize}
parameters:
  model.loss: {values: [cross_entropy, focal]}
  model.beta: {values: [0.0, 0.01]}
command:
  - ${env}
  - ${program}
  - fit
  - --config
  - keypoints
  - --model.vqvae
  - shipped
  - --run
  - runs/sweeps/ablation_loss
  - --config
  - wandb
  - --config
  - ${args_json}
