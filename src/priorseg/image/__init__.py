"""Grids, images, and the array operations that every method shares."""
