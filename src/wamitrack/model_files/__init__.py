"""Reading trained weights from checkpoints and model folders, and running them."""
