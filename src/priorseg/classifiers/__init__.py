"""Voxel classifiers: from a patch to logits."""
