model:
  init_args:
    encoding: {width: 0.25, embedding: 8, template: 49, search: 81}
