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


def chest(seed, shape=(72, 64)):
    """A slice with two dark pieces (label 200) and a bright ring (210), in the same places every time."""
    random = np.random.default_rng(seed)
    x, y = np.indices(shape) - random.normal(0, 1.5, (2, 1, 1))
    size = random.uniform(0.9, 1.1)
    labels = np.zeros(shape, np.uint8)
    labels[
        (np.hypot((x - 17) / 8, (y - 26) / 15) < size) | (np.hypot((x - 55) / 6, (y - 24) / 12) < size)
    ] = 200
    labels[abs(np.hypot(x - 38, y - 44) - 8 * size) < 2.5] = 210
    clean = 100.0 * (np.hypot((x - 36) / 35, (y - 32) / 31) < 1) - 60 * (labels == 200) + 70 * (labels == 210)
    return noisy(clean, 6, seed), labels
