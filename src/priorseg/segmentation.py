"""The result of every job: a mask, and what is known about each structure in it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from priorseg.image.grid import Grid
from priorseg.image.image import Image

# The extent along the nearest of 180 directions is within 0.004% of the diameter.
_DIRECTIONS = np.stack([np.cos(np.radians(np.arange(180))), np.sin(np.radians(np.arange(180)))])
Status = Literal["ok", "review", "absent"]


@dataclass(frozen=True)
class Structure:
    """One label of a mask.

    ``diameter_mm`` is the longest line between voxel centres within one axial slice, or within the slice
    itself where there is only one. ``area_mm2`` is the largest area in such a slice. A class of
    ``tissue`` has instead the ``mean`` and ``spread`` of its intensities, in the corrected first channel.

    ``confidence`` is a model's estimate of the structure's Dice. ``reason`` explains any ``status`` but "ok".
    """

    label: int
    name: str
    voxels: int
    volume_ml: float
    area_mm2: float | None = None
    diameter_mm: float | None = None
    mean: float | None = None
    spread: float | None = None
    confidence: float | None = None
    status: Status = "ok"
    reason: str = ""


@dataclass(frozen=True)
class Segmentation:
    """A mask on its scan's grid, its structures, and how it was made.

    ``ignored_voxels`` counts the NaN and infinite voxels that the method met and left out.
    """

    mask: Image
    structures: tuple[Structure, ...]
    settings: dict[str, Any]
    converged: bool
    stop_reason: str
    ignored_voxels: int = 0
    scan: Image | None = field(default=None, repr=False, compare=False, kw_only=True)
    _soften: Callable[[], np.ndarray] | None = field(default=None, repr=False, compare=False, kw_only=True)

    @cached_property
    def probability(self) -> Image:
        """Each voxel's chance of lying in a structure. It is above one half exactly in the mask."""
        inside, half = self.mask.array > 0, np.float32(0.5)
        chances = self._soften() if self._soften else inside.astype(np.float32)
        return self.mask.with_array(
            np.where(inside, chances.clip(half + 1e-3), chances.clip(None, half - 1e-3))
        )

    def _repr_html_(self) -> str:
        from priorseg.report.notebook import segmentation_html

        return segmentation_html(self)


def measure(label: int, name: str, mask: np.ndarray, grid: Grid) -> Structure:
    """Measure a structure from ``mask``, which may be any block cut out of ``grid``."""
    mask = mask.reshape((*mask.shape, 1)[:3])
    across = mask.shape.index(1) if mask.shape.count(1) == 1 else grid.world_axes.index(2)
    slices = np.moveaxis(mask, across, 0)
    # Coordinates in which lengths within a slice are true, even if its axes are not at right angles.
    to_mm = np.linalg.qr(np.delete(grid.affine[:3, :3], across, axis=1)).R
    counts = np.count_nonzero(slices, axis=(1, 2))
    area_mm2 = float(counts.max() * abs(np.linalg.det(to_mm)))
    voxels = int(counts.sum())
    diameter_mm = max((_diameter(piece, to_mm) for piece in slices[counts > 0]), default=0.0)
    return Structure(label, name, voxels, voxels * grid.voxel_ml, area_mm2, diameter_mm)


def _diameter(plane: np.ndarray, to_mm: np.ndarray) -> float:
    rows = np.flatnonzero(plane.any(axis=1))
    ends = plane[rows].argmax(axis=1), plane.shape[1] - 1 - plane[rows, ::-1].argmax(axis=1)
    points = np.column_stack([np.tile(rows, 2), np.concatenate(ends)])
    return float(np.ptp(points @ (to_mm.T @ _DIRECTIONS), axis=0).max())
