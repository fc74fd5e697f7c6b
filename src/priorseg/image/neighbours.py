"""How kernels find a voxel's neighbours in a flat array, whatever the number of axes."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class Neighbours(NamedTuple):
    """Along axis ``a``, voxel ``v`` has neighbours at ``v - strides[a]`` and ``v + strides[a]``.

    Bits ``2a`` and ``2a + 1`` of ``links[v]`` say whether they exist. Axes of length 1 are left out.
    """

    links: np.ndarray
    strides: np.ndarray
    spacing: np.ndarray


def neighbours(shape: tuple[int, ...], spacing: ArrayLike) -> Neighbours:
    axes = [axis for axis, length in enumerate(shape) if length > 1]
    links = np.full(shape, 4 ** len(axes) - 1, np.uint8)
    for number, axis in enumerate(axes):
        along = links.swapaxes(0, axis)
        along[0] -= 1 << 2 * number
        along[-1] -= 2 << 2 * number
    strides = np.array([math.prod(shape[axis + 1 :]) for axis in axes], np.uint64)
    return Neighbours(links.ravel(), strides, np.asarray(spacing, np.float32)[axes])
