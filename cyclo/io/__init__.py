"""Layer 3: head tracking and gallery storage."""
