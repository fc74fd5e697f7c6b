"""Poses: a shift in millimetres, then scales (one, or one an axis), then angles in degrees, as one row."""

from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike


def pose(shift: np.ndarray, scales: ArrayLike, angles: ArrayLike = 0.0) -> np.ndarray:
    """The row of a pose, or of a limit on poses. There is one angle in 2-D, and there are three in 3-D."""
    return np.concatenate([shift, np.ravel(scales), np.broadcast_to(angles, _angle_count(len(shift)))])


def matrices(poses: np.ndarray, ndim: int) -> np.ndarray:
    """The homogeneous matrix of each pose, from the shape's frame to the scan's: equation 4."""
    angles = np.radians(poses[..., -_angle_count(ndim) :])
    linear = np.eye(ndim) * poses[..., None, ndim : -_angle_count(ndim)]
    for number, (first, second) in enumerate(combinations(range(ndim), 2)):
        cosine, sine = np.cos(angles[..., number, None]), np.sin(angles[..., number, None])
        upper, lower = linear[..., first, :], linear[..., second, :]
        linear[..., first, :], linear[..., second, :] = (
            cosine * upper - sine * lower,
            sine * upper + cosine * lower,
        )
    result = np.zeros((*poses.shape[:-1], ndim + 1, ndim + 1))
    result[..., :-1, :-1], result[..., :-1, -1], result[..., -1, -1] = linear, poses[..., :ndim], 1
    return result


def _angle_count(ndim: int) -> int:
    return ndim * (ndim - 1) // 2
