"""Small generated images with known answers."""

import numpy as np


def ball(shape, centre, radius, spacing=1.0):
    """A ball with its centre in voxels and its radius in millimetres."""
    offsets = (np.moveaxis(np.indices(shape), 0, -1) - centre) * spacing
    return np.linalg.norm(offsets, axis=-1) <= radius


def noisy(clean, sigma=0.1, seed=0):
    return (clean + np.random.default_rng(seed).normal(0, sigma, clean.shape)).astype(np.float32)


def box_around(mask, margin=3):
    voxels = np.argwhere(mask)
    return np.maximum(voxels.min(0) - margin, 0), np.minimum(voxels.max(0) + 1 + margin, mask.shape)


def dice(result, truth):
    mask = np.asarray(getattr(result, "mask", result)) > 0
    return 2 * (mask & truth).sum() / (mask.sum() + truth.sum())
