"""Classifying a whole scan into classes of intensity."""
