"""Running training: config names, run folders, the LightningCLI and pipelines."""
