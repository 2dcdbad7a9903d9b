"""Layer 2: the network and the jitted steps that use it."""
