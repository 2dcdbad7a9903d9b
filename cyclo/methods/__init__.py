"""Layer 4: the methods of recognition, each one record of functions."""
