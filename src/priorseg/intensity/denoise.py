"""Smoothing that stops at edges and at the rim of a mask."""

import numpy as np

from priorseg.parallel import kernel, map_ranges

_UNKNOWN = np.float32(1e6)  # so far from every value that its weight is nothing
_BLOCK = 4096


def bilateral(values: np.ndarray, known: np.ndarray, sigma: np.ndarray, tolerance: float) -> np.ndarray:
    """Average each known voxel with those that touch it, by a Gaussian of ``sigma`` voxels an axis.

    A neighbour that differs by ``tolerance`` counts for a quarter. Values must be of the order of 1.
    """
    padded = np.full(np.add(values.shape, 2), _UNKNOWN)
    inner = (slice(1, -1),) * values.ndim
    np.copyto(padded[inner], values, where=known)
    steps = np.array(list(np.ndindex((3,) * values.ndim))) - 1
    weights = np.exp(-0.5 * ((steps / sigma) ** 2).sum(axis=1)).astype(np.float32)
    offsets = steps @ padded.strides // padded.itemsize
    used, smooth, first = weights > 0.005, np.empty_like(padded), int(offsets.max())
    arguments = (
        padded.reshape(-1),
        offsets[used],
        weights[used],
        np.float32(1 / tolerance),
        smooth.reshape(-1),
    )
    map_ranges(
        lambda start, stop: _average(*arguments, first + start, first + stop),
        padded.size - 2 * first,
        padded.size,
    )
    return smooth[inner]


@kernel
def _average(
    values: np.ndarray, offsets: np.ndarray, weights: np.ndarray, sharpness: np.float32, smooth: np.ndarray,
    start: int, stop: int,
) -> None:  # fmt: skip
    one, totals, sums = np.float32(1), np.empty(_BLOCK, np.float32), np.empty(_BLOCK, np.float32)
    for first in range(start, stop, _BLOCK):
        size, here = min(_BLOCK, stop - first), np.uint64(first)
        for n in range(size):
            totals[n] = sums[n] = 0
        for tap in range(len(offsets)):
            there, nearness = np.uint64(first + offsets[tap]), weights[tap]
            for n in range(size):
                step = values[there + np.uint64(n)] - values[here + np.uint64(n)]
                unlike = one + step * step * sharpness * sharpness
                weight = nearness / (unlike * unlike)
                totals[n] += weight
                sums[n] += weight * step
        for n in range(size):
            smooth[here + np.uint64(n)] = values[here + np.uint64(n)] + sums[n] / totals[n]
