"""How well a prediction matches the truth."""

from dataclasses import dataclass

import numpy as np

from priorseg.image.distance import distance_to
from priorseg.image.grid import Grid
from priorseg.image.labels import count, outline
from priorseg.image.shear import Straightener
from priorseg.image.squeeze import long_axes


@dataclass(frozen=True)
class Score:
    """One label's agreement. A label that one side lacks has Dice 0 and infinite distances.

    Distances join the centres of outline voxels, both ways, pooled: ``hd95_mm`` is their 95th percentile
    and ``assd_mm`` their mean. Where the masks have no spacing, the figures in mm and ml are None, and
    ``hd95_px`` and ``assd_px`` count pixels.
    """

    dice: float
    jaccard: float
    hd95_mm: float | None
    assd_mm: float | None
    volume_ml: float | None
    truth_volume_ml: float | None
    hd95_px: float | None
    assd_px: float | None
    voxels: int
    truth_voxels: int


def dice(first: np.ndarray, second: np.ndarray) -> float:
    """The Dice coefficient of two boolean arrays; 0 if both are empty."""
    return 2 * count(first & second) / max(count(first) + count(second), 1)


def score(found: np.ndarray, wanted: np.ndarray, grid: Grid) -> Score:
    """Compare two masks over one block, which may be cut from anywhere in ``grid``."""
    overlap, voxels = dice(found, wanted), (count(found), count(wanted))
    overlaps = overlap, overlap / (2 - overlap)
    distances = _surface_distances(found, wanted, grid) if all(voxels) else (np.inf, np.inf)
    if not grid.calibrated:
        return Score(*overlaps, None, None, None, None, *distances, *voxels)
    volumes = voxels[0] * grid.voxel_ml, voxels[1] * grid.voxel_ml
    return Score(*overlaps, *distances, *volumes, None, None, *voxels)


def _surface_distances(found: np.ndarray, wanted: np.ndarray, grid: Grid) -> tuple[float, float]:
    """Their 95th percentile and their mean."""
    axes, straightener = long_axes(grid.shape), Straightener(Grid(found.shape, grid.affine))
    shape = np.take(found.shape, axes)  # the faces of a lone slice are no outline
    first, second = (
        straightener.forward(outline(mask.reshape(shape)).reshape(mask.shape), False)
        for mask in (found, wanted)
    )
    spacing = straightener.grid.spacing
    distances = np.concatenate([distance_to(second, spacing)[first], distance_to(first, spacing)[second]])
    return float(np.percentile(distances, 95)), float(distances.mean(dtype=np.float64))
