"""Layer 5: one short file for each whole job."""
