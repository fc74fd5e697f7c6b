"""Values over a box of a scan, at a resolution of their own."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from priorseg.image.box import Box, move
from priorseg.image.filters import resize
from priorseg.image.labels import count
from priorseg.image.lattice import Lattice, resample


@dataclass(frozen=True, eq=False)
class Field:
    """``values`` stretched over ``box``. They show an object where they are above 0."""

    box: Box
    values: np.ndarray

    @classmethod
    def around(cls, values: np.ndarray, low: tuple[int, ...] | int = 0) -> Field | None:
        """The part of an array that is not 0, or None. The array's first voxel has the indices ``low``."""
        if not values.any():
            return None
        box = Box.around(values)
        return cls(box.shifted(low), values[box.slices])

    @classmethod
    def filling(cls, box: Box) -> Field:
        return cls(box, np.ones((1,) * len(box.shape), bool))

    @classmethod
    def of_voxels(cls, voxels: np.ndarray) -> Field:
        """The mask of the given indices, one voxel a row."""
        box = Box.of_points(voxels)
        return cls(box, cells(voxels, box))

    @property
    def voxels(self) -> float:
        """The object's size in voxels of the scan."""
        return count(self.values > 0) * math.prod(self.box.shape) / self.values.size

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The corners of the block around the object, in voxels of the scan."""
        return _lattice(self.box, self.values.shape).around(self.values > 0)

    def on(self, box: Box, shape: tuple[int, ...], fill: float = 0.0) -> np.ndarray:
        """The values as float32, stretched over another box and shape, with ``fill`` beyond this box."""
        if box == self.box:
            return resize(self.values, shape)
        if (shape, self.values.shape) == (box.shape, self.box.shape):
            return move(self.values.astype(np.float32), self.box, box, fill)
        values = self.extended(box, shape)
        for axis, (line, low, high) in enumerate(zip(_lattice(box, shape).lines(), *self.box, strict=True)):
            values.swapaxes(0, axis)[(line.ravel() < low) | (line.ravel() > high)] = fill
        return values

    def extended(self, box: Box, shape: tuple[int, ...]) -> np.ndarray:
        """As ``on``, but the values at this box's faces repeat beyond it."""
        return resample(self.values, _lattice(self.box, self.values.shape), _lattice(box, shape))

    def dice(self, other: Field) -> float:
        """The Dice between the two objects, as seen at this field's resolution."""
        seen = Field(other.box, other.values > 0).on(self.box, self.values.shape) > 0.5
        shared = Field(self.box, seen & (self.values > 0)).voxels
        return min(2 * shared / (self.voxels + other.voxels or 1), 1.0)


def cells(marks: np.ndarray, box: Box, shape: tuple[int, ...] = ()) -> np.ndarray:
    """A mask over ``box``, of ``shape`` or its own, that is True under ``marks``: rows of indices."""
    shape = shape or box.shape
    mask = np.zeros(shape, bool)
    mask[tuple(((box.local(marks) + 0.5) * shape / box.shape).astype(int).T)] = True
    return mask


def _lattice(box: Box, shape: tuple[int, ...]) -> Lattice:
    return Lattice(shape, np.array(box.low, float), np.divide(box.shape, shape))
