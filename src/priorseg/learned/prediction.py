"""What a learned method returns."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from priorseg.image.box import Box
from priorseg.learned.data.transform import Transform
from priorseg.learned.quality.features import QualityFeatures
from priorseg.levelset.solver import Stop


class StructurePrediction(NamedTuple):
    """A structure's voxels within ``box``, and what each costs it: less than 0 if it is likely inside."""

    box: Box
    mask: np.ndarray
    cost: np.ndarray
    stop: Stop
    quality: QualityFeatures | None = None


class Prediction(NamedTuple):
    """Each structure that was found, by its number in the model, on the lattice of ``transform``."""

    structures: dict[int, StructurePrediction]
    transform: Transform


def resolve_overlaps(structures: Sequence[StructurePrediction]) -> None:
    """Where two masks hold a voxel, take it from the one to which it costs more."""
    for first, second in combinations(structures, 2):
        shared = first.box.clipped(second.box)
        if all(shared.shape):
            one, other = shared.within(first.box), shared.within(second.box)
            both = first.mask[one] & second.mask[other]
            cheaper = first.cost[one] <= second.cost[other]
            first.mask[one] &= ~both | cheaper
            second.mask[other] &= ~(both & cheaper)
