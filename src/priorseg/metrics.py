"""How well a prediction matches the truth."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from priorseg.image.box import Box
from priorseg.image.distance import distance_to
from priorseg.image.grid import Grid
from priorseg.image.image import Image, as_image
from priorseg.image.labels import as_labels, count, label_boxes, outline
from priorseg.image.orient import array_on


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


def evaluate(prediction: Image | ArrayLike, truth: Image | ArrayLike) -> dict[int, Score]:
    """Score each label that either image holds.

    A black-and-white truth (0 and 255) is compared with a prediction of 0 and 1 as label 1, and the
    other way round.
    """
    # The side that knows most about its geometry supplies it.
    grids = as_image(truth).grid, as_image(prediction).grid
    grid = max(grids, key=lambda grid: (grid.placed, set(grid.spacing) != {1.0}))
    found = as_labels(array_on(grid, prediction, "prediction"), "prediction")
    wanted = as_labels(array_on(grid, truth, "truth"), "truth")
    boxes = dict(label_boxes(found)), dict(label_boxes(wanted))
    if {tuple(side) for side in boxes} == {(1,), (255,)}:
        return evaluate(Image(found > 0, grid=grid), Image(wanted > 0, grid=grid))
    scores = {}
    for label in sorted(boxes[0].keys() | boxes[1].keys()):
        own = [side[label] for side in boxes if label in side]
        block = Box.joined(own[0], own[-1]).slices
        scores[label] = _score(found[block] == label, wanted[block] == label, grid)
    return scores


def dice(first: np.ndarray, second: np.ndarray) -> float:
    """The Dice coefficient of two boolean arrays; 0 if both are empty."""
    return 2 * count(first & second) / max(count(first) + count(second), 1)


def _score(found: np.ndarray, wanted: np.ndarray, grid: Grid) -> Score:
    volumes = float(found.sum() * grid.voxel_ml), float(wanted.sum() * grid.voxel_ml)
    if not all(volumes):
        return Score(0.0, 0.0, np.inf, np.inf, *volumes)
    # The faces of a lone slice are no outline.
    flat_axes = tuple(axis for axis, length in enumerate(grid.shape) if length == 1)
    spacing = np.delete(grid.spacing, flat_axes)
    first, second = outline(found.squeeze(flat_axes)), outline(wanted.squeeze(flat_axes))
    distances = np.concatenate([distance_to(second, spacing)[first], distance_to(first, spacing)[second]])
    overlap = dice(found, wanted)
    hd95, mean = float(np.percentile(distances, 95)), float(distances.mean(dtype=np.float64))
    return Score(overlap, overlap / (2 - overlap), hd95, mean, *volumes)
