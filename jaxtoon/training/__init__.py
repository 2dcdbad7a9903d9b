"""Teaching a model from pairs of photos and caricatures."""
