"""Joint alignment of masks: each is moved onto the running mean until that stands still."""

from functools import partial

import numpy as np

from priorseg.image.distance import signed_distance
from priorseg.image.lattice import Lattice, warp
from priorseg.shape.overlap import Points, Target, overlaps
from priorseg.shape.pose import matrices, pose
from priorseg.shape.swarm import QUICK, Limits

_FRAME_VOXELS = {2: 96**2, 3: 44**3}
_FRAME_MARGIN = 0.35  # around the masks, in their half widths
_POINTS = 3000
_MOST_ROUNDS = 3
_STILL = 0.02  # the mean stands still when less than this share of it changes


def align(
    masks: list[Target], scale_each_axis: bool, random: np.random.Generator
) -> tuple[Lattice, np.ndarray, np.ndarray]:
    """Return the common frame, each mask's signed distance map in it, and each mask's pose."""
    ndim = masks[0].values.ndim
    centres, spreads = np.transpose([mask.moments for mask in masks], (1, 0, 2))
    scales = spreads / np.exp(np.log(spreads).mean(axis=0))
    if not scale_each_axis:
        scales = scales.prod(axis=1, keepdims=True) ** (1 / ndim)
    poses = np.array([pose(*each) for each in zip(centres, scales, strict=True)])
    insides = [mask.values >= mask.values.max() / 2 for mask in masks]
    blocks = np.array([mask.lattice.around(inside) for mask, inside in zip(masks, insides, strict=True)])
    corners = (blocks - centres[:, None]) / scales[:, None]
    low, high = corners[:, 0].min(axis=0), corners[:, 1].max(axis=0)
    margin = _FRAME_MARGIN * (high - low).mean() / 2
    step = ((high - low + 2 * margin).prod() / _FRAME_VOXELS[ndim]) ** (1 / ndim)
    frame = Lattice.filling(low - margin, high + margin, step)
    distances = [signed_distance(inside, masks[n].lattice.spacing) for n, inside in enumerate(insides)]

    def aligned() -> np.ndarray:
        maps = []
        for each, mask, matrix in zip(distances, masks, matrices(poses, ndim), strict=True):
            scale = np.float32(np.linalg.det(matrix) ** (1 / ndim))
            maps.append(warp(each, mask.lattice, frame, matrix) / scale)
        return np.array(maps)

    maps = aligned()
    for _ in range(_MOST_ROUNDS if len(masks) > 1 else 0):
        mean = (maps < 0).mean(axis=0, dtype=np.float32)
        if not mean.any():
            break
        points = Points.of(mean > 0, frame, _POINTS)
        weights = np.tile(mean.ravel()[points.voxels], (QUICK.particles, 1))
        for number, mask in enumerate(masks):
            reach = pose(0.3 * spreads[number], 0.1 * scales[number], 12.0)
            limits = Limits(poses[number] - reach, poses[number] + reach, reach / 2)
            similarity = partial(_similarity, weights, points, mask)
            poses[number] = QUICK.maximise(similarity, limits, random, poses[number]).position
        maps = aligned()
        if np.abs((maps < 0).mean(axis=0) - mean).sum() < _STILL * mean.sum():
            break
    return frame, maps, poses


def _similarity(mean: np.ndarray, points: Points, mask: Target, poses: np.ndarray) -> np.ndarray:
    """Minus equation 5 for a mask and the mean: their squared difference over their squared sum."""
    shared, _, squares = overlaps(mean, points, matrices(poses, mask.values.ndim), mask)
    return np.asarray((2 * shared - squares - mask.volume) / (2 * shared + squares + mask.volume))
