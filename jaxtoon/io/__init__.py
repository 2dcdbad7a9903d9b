"""Layer 3: weights, checkpoints, datasets and plots."""
