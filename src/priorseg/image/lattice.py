"""Upright grids in a scan's own millimetres, and resampling between them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from priorseg.image.box import Box
from priorseg.image.filters import Taps, filter_axes, sampling_taps
from priorseg.parallel import kernel


@dataclass(frozen=True)
class Lattice:
    """Voxels that fill a block: voxel ``i`` is centred on ``low + (i + 0.5) * spacing``."""

    shape: tuple[int, ...]
    low: np.ndarray
    spacing: np.ndarray

    @classmethod
    def filling(cls, low: np.ndarray, high: np.ndarray, spacing: ArrayLike) -> Lattice:
        """The lattice over a block whose spacing is nearest to ``spacing``."""
        shape = np.maximum(np.rint((high - low) / spacing), 1).astype(int)
        return cls(tuple(shape.tolist()), low, (high - low) / shape)

    @property
    def high(self) -> np.ndarray:
        return np.asarray(self.low + self.shape * self.spacing)

    @property
    def voxel_size(self) -> float:
        return float(self.spacing.prod())

    @property
    def to_mm(self) -> np.ndarray:
        """The homogeneous matrix from indices to millimetres."""
        matrix = np.diag([*self.spacing, 1.0])
        matrix[:-1, -1] = self.low + self.spacing / 2
        return matrix

    def lines(self) -> tuple[np.ndarray, ...]:
        """Each axis's coordinates, shaped to broadcast together."""
        axes = zip(self.shape, self.low, self.spacing, strict=True)
        return np.ix_(*((low + (np.arange(n) + 0.5) * step).astype(np.float32) for n, low, step in axes))

    def squared_radii(self, centre: np.ndarray, halves: np.ndarray) -> np.ndarray:
        """For each voxel: 0 at ``centre``, and 1 on the ellipse with these half widths."""
        axes = zip(self.lines(), centre.tolist(), halves.tolist(), strict=True)
        return np.asarray(sum(((line - middle) / half) ** 2 for line, middle, half in axes))

    def part(self, box: Box) -> Lattice:
        return Lattice(box.shape, self.low + box.low * self.spacing, self.spacing)

    def box_over(self, low: np.ndarray, high: np.ndarray) -> Box:
        """The voxels that touch a block; at least one, the nearest."""
        first = np.clip(np.floor((low - self.low) / self.spacing), 0, np.subtract(self.shape, 1))
        return Box.between(first, np.clip(np.ceil((high - self.low) / self.spacing), first + 1, self.shape))

    def around(self, mask: np.ndarray, margin_mm: ArrayLike = 0.0) -> tuple[np.ndarray, np.ndarray]:
        """The corners of the block around ``mask``."""
        block = self.part(Box.around(mask))
        return block.low - margin_mm, block.high + margin_mm

    def at_most(self, voxels: int) -> Lattice:
        """This lattice, made coarser if it has more voxels."""
        excess = (np.prod(self.shape) / voxels) ** (1 / len(self.shape))
        return self.respaced(self.spacing * excess) if excess > 1 else self

    def respaced(self, spacing: ArrayLike, block: tuple[np.ndarray, np.ndarray] | None = None) -> Lattice:
        """Another spacing over this lattice, or over its voxels that touch ``block``."""
        part = self if block is None else self.part(self.box_over(*block))
        return Lattice.filling(part.low, part.high, spacing)


def ellipse(radii: np.ndarray, most: float) -> np.ndarray:
    """The voxels up to this radius, or at least the innermost."""
    return np.asarray(radii <= max(most, radii.min()))


def resample(array: np.ndarray, source: Lattice, target: Lattice) -> np.ndarray:
    """``array`` on ``target`` as float32: linear where that is finer, averaged where it is coarser."""
    box = source.box_over(target.low - source.spacing, target.high + source.spacing)
    part = source.part(box)
    filters: list[Taps | None] = []
    for line, low, step, new_step, length in zip(
        target.lines(), part.low, part.spacing, target.spacing, part.shape, strict=True
    ):
        filters.append(sampling_taps(length, (line.ravel() - low) / step - 0.5, new_step / step))
    return filter_axes(array[box.slices], filters)


def warp(array: np.ndarray, source: Lattice, target: Lattice, matrix: np.ndarray) -> np.ndarray:
    """A distance map at the places to which ``matrix`` takes the voxels of ``target``.

    It is linear within ``source``, and beyond that grows with the distance from it.
    """
    to_index = in_three_axes(np.linalg.inv(source.to_mm) @ matrix @ target.to_mm)
    warped = np.empty(target.shape, np.float32)
    steps = np.append(np.zeros(3 - array.ndim), source.spacing)
    _warp(three_axes(np.ascontiguousarray(array, np.float32)), to_index, steps, three_axes(warped))
    return warped


def three_axes(array: np.ndarray) -> np.ndarray:
    """A slice as a volume of one plane, so that one kernel serves both."""
    return array.reshape((1, *array.shape)[-3:])


def in_three_axes(matrices: np.ndarray) -> np.ndarray:
    """Homogeneous matrices as the 3x4 ones that act on the indices of ``three_axes``."""
    ndim = matrices.shape[-1] - 1
    padded = np.zeros((*matrices.shape[:-2], 3, 4), np.float32)
    padded[..., 3 - ndim :, 3 - ndim :] = matrices[..., :-1, :]
    return padded


@kernel
def _warp(source: np.ndarray, matrix: np.ndarray, steps: np.ndarray, target: np.ndarray) -> None:
    near, far, share = np.empty(3, np.uint64), np.empty(3, np.uint64), np.empty(3, np.float32)
    for i in range(target.shape[0]):
        for j in range(target.shape[1]):
            for k in range(target.shape[2]):
                value = 0.0
                for axis in range(3):
                    place = matrix[axis, 0] * i + matrix[axis, 1] * j + matrix[axis, 2] * k + matrix[axis, 3]
                    held = min(max(place, 0.0), source.shape[axis] - 1.0)
                    value += abs(place - held) * steps[axis]
                    near[axis], far[axis] = int(held), min(int(held) + 1, source.shape[axis] - 1)
                    share[axis] = held - int(held)
                for x, x_share in ((near[0], 1 - share[0]), (far[0], 0 + share[0])):
                    for y, y_share in ((near[1], 1 - share[1]), (far[1], 0 + share[1])):
                        first = source[x, y, near[2]]
                        value += x_share * y_share * (first + share[2] * (source[x, y, far[2]] - first))
                target[i, j, k] = value
