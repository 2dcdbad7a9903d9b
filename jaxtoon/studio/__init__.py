"""Layer 6: the page of `jaxtoon studio`. It reads controls, and shows what workflows give."""
