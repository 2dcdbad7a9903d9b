"""Layer 3: the gallery file and the head model's file."""
