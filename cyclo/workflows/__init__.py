"""Layer 4: whole jobs, from files to files."""
