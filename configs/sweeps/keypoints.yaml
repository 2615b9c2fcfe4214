# The keypoint stage's learning rate and losses, over the shipped VQ-VAE.
name: wamitrack-keypoints
project: wamitrack
program: wamitrack
method: bayes
metric: {name: val/f1, goal: maximize}
run_cap: 30
early_terminate: {type: hyperband, min_iter: 1, eta: 3}
parameters:
  model.lr: {distribution: log_uniform_values, min: 0.001, max: 0.02}
  model.beta: {values: [0.0, 0.003, 0.01, 0.03]}
  model.train_encoder: {values: [true, false]}
  model.architecture.window: {values: [8, null]}
command:
  - ${env}
  - ${program}
  - fit
  - --config
  - keypoints
  - --model.vqvae
  - shipped
  - --run
  - runs/sweeps/keypoints
  - --config
  - wandb
  - --config
  - ${args_json}
