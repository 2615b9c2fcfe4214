# The teacher: a larger detail branch on the third round's network, trained on labelled footage alone.
# It labels the sequences that have no labels, and is not shipped.
model:
  init_args:
    architecture: {detail: {blocks: [2, 2, 1], context: 1}}
    pretrained: timm/resnet18.tv_in1k
    freeze_base: true
    lr: 2.0e-3
    threshold: 0.29
data:
  init_args:
    simulated_share: 0.15
    stills_share: 0.87
    detail_share: 1.0
    night_share: 0.1
    flight_reuse: 48
    val_samples: 96
trainer:
  precision: bf16-mixed
  max_steps: 2800
  val_check_interval: 800
