"""Layer 2: the networks that find, level and describe a head."""
