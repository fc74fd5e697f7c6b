"""Shapes: their poses, their alignment, the space that they span, and the swarm that fits them."""
