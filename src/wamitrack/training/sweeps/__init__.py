"""Running the trials of a Weights & Biases sweep file on this machine."""
