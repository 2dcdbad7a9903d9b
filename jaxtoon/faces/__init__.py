"""Layer 3: face detectors. Shared with cyclo."""
