"""How well a prediction matches the truth."""

from dataclasses import dataclass

import numpy as np

from priorseg.image.distance import distance_to
from priorseg.image.grid import Grid
from priorseg.image.labels import count, outline
from priorseg.image.shear import Straightener


@dataclass(frozen=True)
class Score:
    """One label's agreement. A label that one side lacks has Dice 0 and infinite distances.

    Distances join the centres of outline voxels, both ways, pooled: ``hd95_mm`` is their 95th percentile
    and ``assd_mm`` their mean.
    """

    dice: float
    jaccard: float
    hd95_mm: float
    assd_mm: float
    volume_ml: float
    truth_volume_ml: float


def dice(first: np.ndarray, second: np.ndarray) -> float:
    """The Dice coefficient of two boolean arrays; 0 if both are empty."""
    return 2 * count(first & second) / max(count(first) + count(second), 1)


def score(found: np.ndarray, wanted: np.ndarray, grid: Grid) -> Score:
    """Compare two masks over one block, which may be cut from anywhere in ``grid``."""
    volumes = float(found.sum() * grid.voxel_ml), float(wanted.sum() * grid.voxel_ml)
    if not all(volumes):
        return Score(0.0, 0.0, np.inf, np.inf, *volumes)
    # The faces of a lone slice are no outline.
    flat_axes = tuple(axis for axis, length in enumerate(grid.shape) if length == 1)
    straightener = Straightener(Grid(found.shape, grid.affine))
    first, second = (
        straightener.forward(outline(mask.squeeze(flat_axes)).reshape(mask.shape), False).squeeze(flat_axes)
        for mask in (found, wanted)
    )
    spacing = np.delete(straightener.grid.spacing, flat_axes)
    distances = np.concatenate([distance_to(second, spacing)[first], distance_to(first, spacing)[second]])
    overlap = dice(found, wanted)
    hd95, mean = float(np.percentile(distances, 95)), float(distances.mean(dtype=np.float64))
    return Score(overlap, overlap / (2 - overlap), hd95, mean, *volumes)
