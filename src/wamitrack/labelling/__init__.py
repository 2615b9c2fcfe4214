"""Model-labelling: a detector proposes vehicles, and their tracks confirm or refute them."""
