"""Blocks of voxels."""

from __future__ import annotations

from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class Box(NamedTuple):
    """The voxels from ``low`` up to, but not including, ``high``."""

    low: tuple[int, ...]
    high: tuple[int, ...]

    @classmethod
    def between(cls, low: ArrayLike, high: ArrayLike) -> Box:
        """The box between two corners, rounded to whole voxels."""
        return cls(*(tuple(np.rint(corner).astype(int).tolist()) for corner in (low, high)))

    @classmethod
    def whole(cls, shape: tuple[int, ...]) -> Box:
        return cls((0,) * len(shape), shape)

    @classmethod
    def around(cls, mask: np.ndarray) -> Box:
        """The smallest box that holds the voxels of ``mask``, which must have some."""
        low, high = [], []
        for _ in range(mask.ndim):
            used = np.flatnonzero(mask.any(axis=tuple(range(1, mask.ndim))))
            low.append(int(used[0]))
            high.append(int(used[-1]) + 1)
            mask = np.asarray(mask[low[-1] : high[-1]].any(axis=0))
        return cls(tuple(low), tuple(high))

    @classmethod
    def of_points(cls, points: np.ndarray) -> Box:
        """The smallest box that holds the given indices, one voxel a row."""
        return cls.between(points.min(axis=0), points.max(axis=0) + 1)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(high - low for low, high in zip(self.low, self.high, strict=True))

    @property
    def slices(self) -> tuple[slice, ...]:
        return tuple(map(slice, self.low, self.high))

    def grown(self, margin: ArrayLike) -> Box:
        """This box with each face pushed out by ``margin`` voxels, rounded up."""
        whole_voxels = np.ceil(margin)
        return Box.between(self.low - whole_voxels, self.high + whole_voxels)

    def shifted(self, offset: ArrayLike) -> Box:
        return Box.between(np.add(self.low, offset), np.add(self.high, offset))

    def clipped(self, limits: Box) -> Box:
        """The part of this box inside ``limits``; its shape has a zero where there is none."""
        return Box.between(*(np.clip(corner, limits.low, limits.high) for corner in self))

    def joined(self, other: Box) -> Box:
        return Box.between(np.minimum(self.low, other.low), np.maximum(self.high, other.high))

    def within(self, outer: Box) -> tuple[slice, ...]:
        """The slices that pick this box out of an array that covers ``outer``."""
        return self.shifted(np.negative(outer.low)).slices

    def holds(self, points: np.ndarray) -> np.ndarray:
        """For each row of indices, whether it lies in the box."""
        within = ((along >= low) & (along < high) for along, low, high in zip(points.T, *self, strict=True))
        return np.asarray(reduce(np.logical_and, within))

    def local(self, points: np.ndarray) -> np.ndarray:
        """Those rows of indices that lie in the box, counted from its low corner."""
        return np.asarray(points.compress(self.holds(points), axis=0) - np.array(self.low))


def move(array: np.ndarray, source: Box, target: Box, fill: float = 0) -> np.ndarray:
    """Return what ``target`` sees of an array that covers ``source``, with ``fill`` beyond it."""
    moved = np.full(target.shape, fill, array.dtype)
    shared = source.clipped(target)
    if all(shared.shape):
        moved[shared.within(target)] = array[shared.within(source)]
    return moved
