"""Running the trials of a Weights & Biases sweep file on this machine.

Optuna stands in for the server, and the whole file is checked before anything trains.

- `method` is `grid`, `random`, or `bayes`, which is a tree-structured Parzen estimator after five random
  trials.
- `parameters` takes values, nested parameters and W&B's distributions. A grid takes only plain values and
  `int_uniform`.
- A trial's result is the best value of `metric`. Only a loss may go without a `goal`, and the sweep ends
  once a trial reaches `target`.
- `early_terminate` is successive halving, counted in validations.
- Of `command`, the words from `fit` or `pipeline` on are used, less `--run` and `--config wandb`.
"""
