"""The fault benchmark: `history` is what is sent, `agents` send it, and `light` feels the delay."""
