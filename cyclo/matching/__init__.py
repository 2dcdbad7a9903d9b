"""Layer 2: galleries of strip sequences, and search in them."""
