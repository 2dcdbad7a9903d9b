"""Layer 4: from a clip to views of its subject."""
