# The VQ-VAE's learning rate, commitment and codebook.
name: wamitrack-vqvae
project: wamitrack
program: wamitrack
method: bayes
metric: {name: val/loss, goal: minimize}
run_cap: 30
early_terminate: {type: hyperband, min_iter: 1, eta: 3}
parameters:
  model.lr: {distribution: log_uniform_values, min: 0.0005, max: 0.02}
  model.commitment: {distribution: log_uniform_values, min: 0.05, max: 1.0}
  model.architecture.moving_average: {values: [true, false]}
command:
  - ${env}
  - ${program}
  - fit
  - --config
  - vqvae
  - --run
  - runs/sweeps/vqvae
  - --config
  - wandb
  - --config
  - ${args_json}
