model:
  init_args:
    encoding: {encoder: mobilenetv4, embedding: 64}
    pretrained: timm/mobilenetv4_conv_small.e2400_r224_in1k
    optimiser: adam
    weight_decay: 0.01
    trunk_lr_share: 0.003  # rebuilding pixels would undo what ImageNet taught the trunk
data:
  init_args:
    batch_size: 16
    val_samples: 64
trainer:
  max_steps: 200
  val_check_interval: 200
