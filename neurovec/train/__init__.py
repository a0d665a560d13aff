"""Train a model on measurements, and score it."""
