"""The result of every job: a mask, and what is known about each structure in it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from priorseg.image.grid import Grid
from priorseg.image.image import Image
from priorseg.segments import Segments

# The extent along the nearest of 180 directions is within 0.004% of the diameter.
_DIRECTIONS = np.stack([np.cos(np.radians(np.arange(180))), np.sin(np.radians(np.arange(180)))])
Status = Literal["ok", "review", "absent"]
NO_SPACING = "With no spacing in the file, sizes are in pixels."


@dataclass(frozen=True)
class Structure:
    """One label of a mask.

    ``diameter_mm`` is the longest line between voxel centres within one axial slice, or within the slice
    itself where there is only one. ``area_mm2`` is the largest area in such a slice. A class of
    ``tissue`` has instead the ``mean`` and ``spread`` of its intensities, in the corrected first channel.

    If the scan has no spacing, ``volume_ml``, ``area_mm2`` and ``diameter_mm`` are None, and ``area_px``
    and ``diameter_px`` count pixels.

    ``confidence`` is a model's estimate of the structure's Dice. ``reason`` explains any ``status`` but "ok".
    """

    label: int
    name: str
    voxels: int
    volume_ml: float | None
    area_mm2: float | None = None
    diameter_mm: float | None = None
    area_px: int | None = field(default=None, kw_only=True)
    diameter_px: float | None = field(default=None, kw_only=True)
    mean: float | None = None
    spread: float | None = None
    confidence: float | None = None
    status: Status = "ok"
    reason: str = ""


@dataclass(frozen=True)
class Segmentation:
    """Structures on their scan's grid, what is known of each, and how they were made.

    ``segments`` holds each structure whole, and ``mask`` is one label map of them all.
    ``ignored_voxels`` counts the NaN and infinite voxels that the method met and left out.
    """

    segments: Segments = field(repr=False)
    structures: tuple[Structure, ...]
    settings: dict[str, Any]
    converged: bool
    stop_reason: str
    ignored_voxels: int = 0
    scan: Image | None = field(default=None, repr=False, compare=False, kw_only=True)
    _soften: Callable[[], np.ndarray] | None = field(default=None, repr=False, compare=False, kw_only=True)

    @property
    def mask(self) -> Image:
        """Where structures overlap, the smaller has the voxel."""
        return self.segments.mask

    @cached_property
    def probability(self) -> Image:
        """Each voxel's probability of lying in a structure. It is above one half exactly in the mask."""
        inside, half = self.mask.array > 0, np.float32(0.5)
        soft = self._soften() if self._soften else inside.astype(np.float32)
        return self.mask.with_array(np.where(inside, soft.clip(half + 1e-3), soft.clip(None, half - 1e-3)))

    @property
    def caveats(self) -> list[str]:
        """Why the result as a whole needs a look, whatever the status of its structures."""
        return [] if self.converged else [f"The result did not converge ({self.stop_reason}). Check it."]

    @property
    def notes(self) -> list[str]:
        """All that there is to say about the result as a whole."""
        ignored = f"{self.ignored_voxels} voxels are NaN or infinite and were left out."
        return [ignored] * bool(self.ignored_voxels) + self.caveats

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
    if not grid.calibrated:
        return Structure(label, name, voxels, None, area_px=int(counts.max()), diameter_px=diameter_mm)
    return Structure(label, name, voxels, volume_ml(voxels, grid), area_mm2, diameter_mm)


def volume_ml(voxels: int, grid: Grid) -> float | None:
    """The volume of so many voxels, or None on a grid with no spacing."""
    return voxels * grid.voxel_ml if grid.calibrated else None


def size_text(voxels: int, grid: Grid) -> str:
    """The size of so many voxels for a caption: an area in 2-D, else a volume."""
    if not grid.calibrated:
        return f"{voxels} {'pixels' if grid.ndim == 2 else 'voxels'}"
    if grid.ndim == 2:
        return f"{voxels * np.linalg.norm(np.cross(*grid.affine[:3, :2].T)):.0f} mm²"
    return f"{voxels * grid.voxel_ml:.1f} ml"


def _diameter(plane: np.ndarray, to_mm: np.ndarray) -> float:
    rows = np.flatnonzero(plane.any(axis=1))
    ends = plane[rows].argmax(axis=1), plane.shape[1] - 1 - plane[rows, ::-1].argmax(axis=1)
    points = np.column_stack([np.tile(rows, 2), np.concatenate(ends)])
    return float(np.ptp(points @ (to_mm.T @ _DIRECTIONS), axis=0).max())
