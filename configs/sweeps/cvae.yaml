# The CVAE's learning rate and latent.
name: wamitrack-cvae
project: wamitrack
program: wamitrack
method: bayes
metric: {name: val/loss, goal: minimize}
run_cap: 30
early_terminate: {type: hyperband, min_iter: 1, eta: 3}
parameters:
  model.lr: {distribution: log_uniform_values, min: 0.0005, max: 0.01}
  model.encoding.embedding: {values: [32, 48, 64]}
command:
  - ${env}
  - ${program}
  - fit
  - --config
  - cvae
  - --run
  - runs/sweeps/cvae
  - --config
  - wandb
  - --config
  - ${args_json}
