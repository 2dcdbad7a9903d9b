"""Layer 3: photos, videos and pages on disk. Shared with cyclo."""
