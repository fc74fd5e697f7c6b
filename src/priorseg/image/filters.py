"""Blurring and resizing: banded matrices applied along one axis after another, by one kernel."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from priorseg.parallel import kernel, map_ranges


class Taps(NamedTuple):
    """A filter along one axis: output ``n`` is ``weights[n]`` times the inputs from ``first[n]`` on."""

    first: np.ndarray
    weights: np.ndarray


def blur(array: np.ndarray, sigma: ArrayLike) -> np.ndarray:
    """Blur with a Gaussian of ``sigma`` voxels, one number or one an axis."""
    return resize(array, array.shape, sigma)


def resize(array: np.ndarray, shape: Sequence[int], sigma: ArrayLike = 0.0) -> np.ndarray:
    """Stretch ``array`` over the same extent with ``shape`` voxels, as float32.

    Enlarging is linear and shrinking averages. ``sigma`` adds a Gaussian blur, in input voxels.
    """
    given = np.asarray(sigma).tolist()
    sigmas = given if isinstance(given, list) else [given] * array.ndim
    axes = zip(array.shape, shape, sigmas, strict=True)
    return filter_axes(array, [_resizing_taps(old, int(new), round(width, 2)) for old, new, width in axes])


def gradient(array: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """Central differences per millimetre, stacked along a new first axis; 0 across the array's edge."""
    slopes = np.zeros((array.ndim, *array.shape), np.float32)
    for axis, step in enumerate(spacing):
        values, slope = array.swapaxes(0, axis), slopes[axis].swapaxes(0, axis)
        np.subtract(values[2:], values[:-2], out=slope[1:-1])
        slopes[axis] *= np.float32(0.5 / step)
    return slopes


def filter_axes(array: np.ndarray, filters: Sequence[Taps | None]) -> np.ndarray:
    """Apply one filter along each axis, or none, and return float32."""
    # Work in the order in which the array is stored: transposing a whole scan costs more than filtering it.
    axes = list(range(array.ndim))
    stored = axes if array.flags.c_contiguous else sorted(axes, key=lambda axis: -abs(array.strides[axis]))
    if stored != axes:
        turned = filter_axes(array.transpose(stored), [filters[axis] for axis in stored])
        return np.ascontiguousarray(turned.transpose(np.argsort(stored)))
    result = np.ascontiguousarray(array, np.float32)
    steps = [(axis, taps) for axis, taps in enumerate(filters) if taps is not None]

    # The last axis does not vectorise, so it takes its turn when the array is smallest.
    def turn(step: tuple[int, Taps]) -> tuple[bool, int]:
        axis, taps = step
        grows = len(taps.first) > array.shape[axis]
        return grows, -axis if grows else axis

    for axis, taps in sorted(steps, key=turn):
        result = _filter_axis(result, axis, taps)
    return result


def _filter_axis(array: np.ndarray, axis: int, taps: Taps) -> np.ndarray:
    before, after = array.shape[:axis], array.shape[axis + 1 :]
    source = array.reshape(math.prod(before), array.shape[axis], math.prod(after))
    target = np.empty((len(source), len(taps.first), source.shape[2]), np.float32)
    lines = target.shape[0] * target.shape[1]
    map_ranges(lambda start, stop: _apply(source, *taps, target, start, stop), lines, target.size)
    return target.reshape(*before, -1, *after)


@lru_cache(maxsize=1024)
def _resizing_taps(old: int, new: int, sigma: float) -> Taps | None:
    if old == new and (sigma < 0.25 or old == 1):
        return None
    return sampling_taps(old, (np.arange(new) + 0.5) * old / new - 0.5, old / new, sigma)


def sampling_taps(length: int, centres: np.ndarray, step: float, sigma: float = 0.0) -> Taps:
    """Sample an axis at ``centres``, which lie ``step`` voxels apart. Beyond its ends, the ends repeat."""
    centres = centres.clip(0, length - 1)
    spread = math.sqrt(sigma**2 + max(step**2 - 1, 0) / 12)
    is_gaussian = sigma >= 0.25 and (step == 1 or spread >= 0.5)
    reach = max(3 * spread, 1) + 1e-6 if is_gaussian else (max(step, 1) + 1) / 2
    width = min(math.ceil(2 * reach), length)
    first = np.clip(np.floor(centres - reach).astype(np.int64) + 1, 0, length - width)
    away = np.abs(first[:, None] + np.arange(width) - centres[:, None])
    weights = (
        np.exp(-0.5 * (away / spread) ** 2) * (away < reach) if is_gaussian else (reach - away).clip(0, 1)
    )
    # Dividing by the sum leaves out what lies beyond the edge: it is unknown, not zero.
    return Taps(first, (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32))


@kernel
def _apply(
    source: np.ndarray, first: np.ndarray, weights: np.ndarray, target: np.ndarray, start: int, stop: int
) -> None:
    """Filter the middle axis of ``source``, for the lines of ``target`` from ``start`` to ``stop``."""
    _, length, run = target.shape
    block, position = divmod(start, length)
    for _ in range(start, stop):
        begin = np.uint64(first[position])  # unsigned indices spare the check for negative ones
        if run == 1:
            total = np.float32(0)
            for tap in range(weights.shape[1]):
                total += weights[position, tap] * source[block, begin + np.uint64(tap), 0]
            target[block, position, 0] = total
        else:
            for n in range(run):
                target[block, position, n] = 0
            for tap in range(weights.shape[1]):
                weight, row = weights[position, tap], begin + np.uint64(tap)
                for n in range(run):
                    target[block, position, n] += weight * source[block, row, n]
        position += 1
        if position == length:
            block, position = block + 1, 0
