# With `--init`, this name leaves out the `finetune` preset: training goes on from the given weights with the
# stage's own settings, and its result is not compared with them.
{}
