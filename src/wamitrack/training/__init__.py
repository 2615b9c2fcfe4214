"""Running training: config names, run folders, the LightningCLI and pipelines.

Validation matches the detector's peaks within 5 working pixels, on at most `data.val_samples` tiles, and
chooses the threshold with the best F1. `test` reads all the tiles. A longer `max_steps` on a resume
stretches the cosine schedule, so the learning rate rises again. When `--trainer.max_time` runs out, the run
saves and exits with 142.

With `--init`, the weights fix the architecture, the working scale and the encoder, so `pipeline` passes
over `vqvae` and `cvae`. Each stage validates the starting weights first, and replaces them only after a
clear gain. `pipeline` then judges the whole detector as `detect` runs it. It tries the keypoint weights 70%
of the way from the starting ones to the trained ones, which forget less; then the trained ones; and then
the new ROI stage. `fit` judges its own stage alone, and the follower is not checked on other footage.

A gain is clear if the 98% interval of a paired bootstrap over at least five clusters lies above zero, it
closes a twentieth of the gap to a perfect score, and a detector makes at least 15 errors fewer.

Any number of ranks sees the same samples, and validation's figures are the same on any number. If a rank
raises an error, every rank exits with the same status, under any launcher.
"""
