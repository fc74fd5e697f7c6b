"""Segmenting from a prompt: a box, clicks, scribbles or a rough mask."""
