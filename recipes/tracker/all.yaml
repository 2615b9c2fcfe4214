# The shipped tracker. tracker.mk adds the photographs, the stills and the tracks.
model:
  init_args:
    freeze_stem: true
data:
  init_args:
    batch_size: 32
    photo_share: 0.28
    labelled_stills_share: 0.2
    simulated_share: 0.22
    simulated_validation: true
trainer:
  precision: bf16-mixed  # on a CPU without AVX512-BF16 or AMX, 32-true is quicker
