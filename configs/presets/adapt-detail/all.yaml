# Over `adapt`, for footage that is fine enough for the detail branch, which then gives the results.
data:
  init_args:
    detail_share: 1.0
    gentle_augmentation: false
