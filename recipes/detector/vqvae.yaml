# 8-bit convolutions are cheap on a CPU, and attention and codes are not. So this design has twice the
# default's convolutions and a narrower Transformer, and runs no slower.
model:
  init_args:
    architecture: {widths: [32, 64], blocks: 3, codes: 32}
data:
  init_args:
    clip_reuse: 1
    val_samples: 64
trainer:
  max_steps: 400
