"""What the networks learn from: batches, targets and losses."""
