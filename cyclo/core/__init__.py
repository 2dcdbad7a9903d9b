"""Layer 1: pure functions of arrays that work under jit, vmap and grad."""
