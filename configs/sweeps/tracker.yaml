# The tracker's learning rate, losses and memory, over the shipped CVAE.
name: wamitrack-tracker
project: wamitrack
program: wamitrack
method: bayes
metric: {name: val/success, goal: maximize}
run_cap: 30
early_terminate: {type: hyperband, min_iter: 1, eta: 3}
parameters:
  model.lr: {distribution: log_uniform_values, min: 0.0005, max: 0.01}
  model.box_weight: {distribution: log_uniform_values, min: 1.0, max: 10.0}
  model.policy.write_rate: {distribution: uniform, min: 0.0, max: 0.6}
command:
  - ${env}
  - ${program}
  - fit
  - --config
  - tracker
  - --model.cvae
  - shipped
  - --run
  - runs/sweeps/tracker
  - --config
  - wandb
  - --config
  - ${args_json}
