# The shipped tracker. Twenty-five videos are few, so most pairs are put together from them.
model:
  init_args:
    pretrained: timm/mobilenetv3_small_100.lamb_in1k
    trunk_lr_share: 0.3
    freeze_stem: true
data:
  init_args:
    simulated_share: 0.6
    simulated_validation: true
