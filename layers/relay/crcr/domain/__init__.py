"""Records and pure rules. Nothing here reads a clock, a store or the network."""
