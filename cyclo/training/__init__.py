"""Layer 4: teaching a head model."""
