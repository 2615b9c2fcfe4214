# The ROI regressor's learning rate and size.
name: wamitrack-roi
project: wamitrack
program: wamitrack
method: bayes
metric: {name: val/loss, goal: minimize}
run_cap: 30
early_terminate: {type: hyperband, min_iter: 1, eta: 3}
parameters:
  model.lr: {distribution: log_uniform_values, min: 0.001, max: 0.03}
  model.architecture.width: {values: [16, 24, 32]}
  model.architecture.layers: {values: [1, 2]}
command:
  - ${env}
  - ${program}
  - fit
  - --config
  - roi
  - --run
  - runs/sweeps/roi
  - --config
  - wandb
  - --config
  - ${args_json}
