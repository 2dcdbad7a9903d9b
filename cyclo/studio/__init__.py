"""Layer 6: the page of `cyclo studio`. It reads controls, calls a workflow and shows the result."""
