"""Fine-tuning on footage that has no labels, from model labels that tracks confirm."""
