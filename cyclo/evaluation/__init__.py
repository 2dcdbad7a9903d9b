"""Layer 4: comparing methods on labelled clips."""
