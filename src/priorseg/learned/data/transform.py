"""The way from a scan's grid to a model's, and back."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from priorseg.image.box import Box
from priorseg.image.grid import Grid
from priorseg.image.image import Image
from priorseg.image.lattice import Lattice
from priorseg.image.orient import turned_like
from priorseg.image.shear import Straightener
from priorseg.image.squeeze import long_axes


@dataclass(frozen=True)
class Transform:
    """Takes the voxels of ``grid`` to ``lattice``, with no value changed and no voxel lost.

    In order, it undoes any shear, runs the axes along those of the affine ``axes`` (a grid with no position
    is taken to have them already), drops axes of one voxel, swaps left and right if ``mirrored``, and makes
    so many quarter ``turns`` in the plane of the first two axes.
    """

    grid: Grid
    axes: np.ndarray
    mirrored: bool = False
    turns: int = 0

    @cached_property
    def lattice(self) -> Lattice:
        order = self._kept_axes
        order[:2] = np.roll(order[:2], self.turns)
        shape = tuple(self._aligned_grid.shape[axis] for axis in order)
        return Lattice(shape, np.zeros(len(order)), np.take(self._aligned_grid.spacing, order))

    @property
    def left_right_axis(self) -> int:
        """Of the lattice before any turns."""
        return min(Grid((1, 1, 1), self.axes).world_axes.index(0), len(self.lattice.shape) - 1)

    def forward(self, array: np.ndarray, fill: float | None = None) -> np.ndarray:
        """``array`` on the lattice. It is a view, unless a shear leaves corners, which take ``fill``."""
        return self._view(self._straightener.forward(array, fill))

    def inverse(self, blocks: Iterable[tuple[Box, np.ndarray]], dtype: DTypeLike) -> np.ndarray:
        """Blocks of the lattice, on the grid: the highest value where they overlap, and 0 elsewhere."""
        straight = np.zeros(self._straightener.grid.shape, dtype, "F")
        view = self._view(straight)
        for box, values in blocks:
            np.maximum(view[box.slices], values, out=view[box.slices])
        return self._straightener.back(straight)

    def to_mm(self, indices: np.ndarray) -> np.ndarray:
        """The lattice's millimetres at indices of the grid, a point a row."""
        upright = Transform(self.grid, self.axes).lattice
        to_index = (np.linalg.inv(self._aligned_grid.affine) @ self.grid.affine)[[*self._kept_axes, 3]]
        matrix = upright.to_mm @ to_index[:, [*range(self.grid.ndim), 3]]
        points = indices @ matrix[:-1, :-1].T + matrix[:-1, -1]
        if self.mirrored:
            axis = self.left_right_axis
            points[:, axis] = upright.high[axis] - points[:, axis]
        for turn in range(self.turns % 4):
            points[:, :2] = np.column_stack([upright.high[1 - turn % 2] - points[:, 1], points[:, 0]])
        return np.asarray(points)

    @cached_property
    def _straightener(self) -> Straightener:
        return Straightener(self.grid)

    @cached_property
    def _aligned_grid(self) -> Grid:
        return self._aligned(np.broadcast_to(np.uint8(0), self._straightener.grid.shape)).grid

    @property
    def _kept_axes(self) -> np.ndarray:
        return long_axes(self._aligned_grid.shape)

    def _aligned(self, straight: np.ndarray) -> Image:
        image = Image(straight, grid=self._straightener.grid)
        return turned_like(image, Grid((1, 1, 1), self.axes)) if self.grid.placed else image

    def _view(self, straight: np.ndarray) -> np.ndarray:
        view = self._aligned(straight).array.squeeze()
        return np.rot90(np.flip(view, self.left_right_axis) if self.mirrored else view, self.turns)
