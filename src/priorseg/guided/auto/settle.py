"""The last step of ``auto``: on the scan's own voxels, the level set weighs the logits against the edge."""

import numpy as np

from priorseg.image.box import Box
from priorseg.image.field import Field
from priorseg.image.filters import blur, resize
from priorseg.image.labels import ball_radius
from priorseg.intensity.histogram import cleaned
from priorseg.levelset.solver import Contour, Costs, evolve

_LOGIT_WEIGHT = 0.6
_SIDE_BLUR = 0.05  # how far along the outline the two sides' means are taken, in radii
_EDGE_WEIGHT = 2.0
_EDGE_LIMIT = 2.6
_CLEAN_EDGE = 0.02  # noise below this share of the squared step counts as none
_HALFWAY = 0.52
_SMOOTHNESS = 0.1  # in radii


def settle(
    array: np.ndarray, spacing: np.ndarray, logits: Field, box: Box, pins: np.ndarray, iterations: int
) -> Contour:
    """The contour on the voxels of ``box``, which lies within that of ``logits``.

    ``pins`` is a cost for each of them: minus or plus infinity where a voxel's side is given, else 0.
    """
    values = np.ascontiguousarray(cleaned(array[box.slices]))
    steps = np.maximum(np.divide(logits.box.shape, logits.values.shape), 1)
    shape = tuple(np.ceil(box.shape / steps).astype(int).tolist())
    coarse, image = logits.on(box, shape), resize(values, shape)
    radius_mm = ball_radius(logits.voxels * spacing.prod(), array.ndim)
    sigmas = np.maximum(_SIDE_BLUR * radius_mm / (spacing * steps), 1)
    side = 2 * blur(coarse > 0, 0.6) - 1
    level = image[coarse >= min(coarse.max(), 0)].mean()
    inner, inner_variance = _local_moments(image - level, side.clip(0) ** 2, sigmas)
    outer, outer_variance = _local_moments(image - level, side.clip(None, 0) ** 2, sigmas)
    # The log-likelihood ratio of two Gaussians of one variance is a straight line in the intensity.
    step = outer - inner
    gain = _EDGE_WEIGHT * step / (_CLEAN_EDGE * step**2 + inner_variance + outer_variance + 1e-12)
    values *= resize(gain, box.shape)
    values -= resize(gain * (level + inner + _HALFWAY * step), box.shape)
    prior = -_LOGIT_WEIGHT * logits.on(box, box.shape)
    cost = values.clip(-_EDGE_LIMIT, _EDGE_LIMIT, out=values) + prior + pins
    return evolve(prior, Costs(cost, _SMOOTHNESS * radius_mm), spacing, iterations)


def _local_moments(
    values: np.ndarray, weights: np.ndarray, sigmas: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The weighted mean and variance around each place, at half the resolution."""
    shape = np.maximum(np.array(values.shape) // 2, 1)
    weights = weights + np.float32(1e-6)
    total, first, second = (
        resize(term, shape, sigmas) for term in (weights, weights * values, weights * values**2)
    )
    mean = first / total
    return mean, np.maximum(second / total - mean**2, 0)
