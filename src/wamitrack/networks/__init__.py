"""Plain torch networks. `architecture` alone imports no torch, so that inference need not."""
