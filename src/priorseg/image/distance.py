"""Distance maps: exact Euclidean ones in millimetres, and geodesic ones."""

import math

import numpy as np
from numpy.typing import ArrayLike

from priorseg.image.neighbours import neighbours
from priorseg.parallel import kernel

_FAR = np.float32(1e18)


def distance_to(mask: np.ndarray, spacing: ArrayLike) -> np.ndarray:
    """Each voxel's distance to the nearest voxel of ``mask``; huge everywhere if the mask is empty."""
    squares = np.ascontiguousarray(np.where(mask, np.float32(0), _FAR))
    for axis, step in enumerate(np.broadcast_to(spacing, mask.ndim)):
        _lower_envelope(squares.reshape(math.prod(mask.shape[:axis]), mask.shape[axis], -1), float(step))
    return np.sqrt(squares, out=squares)


def depth(mask: np.ndarray, spacing: ArrayLike) -> np.ndarray:
    """Each voxel's distance to the outside of ``mask``, which includes what lies beyond the array."""
    return distance_to(~np.pad(mask, 1), spacing)[(slice(1, -1),) * mask.ndim]


def signed_distance(mask: np.ndarray, spacing: ArrayLike) -> np.ndarray:
    """The distance to the outline of ``mask``, negative inside. The array's edge is no outline."""
    half_voxel = np.float32(np.min(spacing) / 2)
    diagonal = np.float32(np.linalg.norm(np.multiply(mask.shape, spacing)))
    distance = np.minimum(distance_to(mask, spacing) + distance_to(~mask, spacing), diagonal) - half_voxel
    return np.negative(distance, out=distance, where=mask)


def geodesic_distance(
    sources: np.ndarray, heights: np.ndarray, toll: np.ndarray, spacing: ArrayLike, rounds: int = 3
) -> np.ndarray:
    """The cheapest way from ``sources`` to each voxel, paying ``toll`` a millimetre and for each climb.

    Each round sweeps there and back, and lets paths wind once more.
    """
    distance = np.ascontiguousarray(np.where(sources, np.float32(0), _FAR))
    heights, toll = (np.ascontiguousarray(field, np.float32).ravel() for field in (heights, toll))
    _sweep(distance.reshape(-1), heights, toll, *neighbours(sources.shape, spacing), rounds)
    return distance


@kernel
def _sweep(
    distance: np.ndarray, heights: np.ndarray, toll: np.ndarray,
    links: np.ndarray, strides: np.ndarray, spacing: np.ndarray, rounds: int,
) -> None:  # fmt: skip
    for sweep in range(2 * rounds):
        back = sweep % 2
        for n in range(len(distance)):
            voxel = len(distance) - 1 - n if back else n
            for axis in range(len(strides)):
                if links[voxel] >> (2 * axis + back) & 1:
                    other = voxel + (2 * back - 1) * np.int64(strides[axis])
                    price = abs(heights[other] - heights[voxel]) + spacing[axis] * toll[voxel]
                    distance[voxel] = min(distance[voxel], distance[other] + price)


@kernel
def _lower_envelope(squares: np.ndarray, step: float) -> None:
    """Spread squared distances along the middle axis (Felzenszwalb and Huttenlocher's parabolas)."""
    blocks, length, run = squares.shape
    vertex, height, begins = np.empty(length), np.empty(length), np.empty(length)
    for block in range(blocks):
        for line in range(run):
            count = 0
            for n in range(length):
                value, place, begin = squares[block, n, line], n * step, -np.inf
                if value >= _FAR:
                    continue
                while count:
                    last = vertex[count - 1]
                    begin = (value - height[count - 1]) / (2 * (place - last)) + (place + last) / 2
                    if begin > begins[count - 1]:
                        break
                    count -= 1
                vertex[count], height[count], begins[count] = place, value, begin
                count += 1
            lowest = 0
            for n in range(length if count else 0):
                while lowest + 1 < count and begins[lowest + 1] < n * step:
                    lowest += 1
                squares[block, n, line] = (n * step - vertex[lowest]) ** 2 + height[lowest]
