"""What the hybrid knows about one structure, and the way from the locator's probability to fine logits."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from priorseg.image.lattice import Lattice
from priorseg.learned.cascade.band import BandClassifier
from priorseg.learned.cascade.logits import LogitMap
from priorseg.learned.cascade.search import ShapeSearch
from priorseg.learned.data.preprocessing import Channels
from priorseg.shape.prior import FittedPrior, MaskPrior, ShapePrior
from priorseg.shape.space import ShapeSpace

_FAINTEST = 0.1  # with no shape to confirm it, a smaller probability is not followed up


class Candidate(NamedTuple):
    """A structure's logits after the ``first`` round, the last ``rough`` one and the ``fine`` stage.

    ``fitness`` is their Dice with the nearest learned shape; ``ambiguity``, how nearly another fit won.
    """

    first: LogitMap
    rough: LogitMap
    fine: LogitMap
    fitness: float
    ambiguity: float


@dataclass(frozen=True)
class StructureModel:
    """``shape`` is None for a structure with no stable shape or place, such as scattered lesions."""

    radius_mm: float
    shape: ShapeSpace | None
    rough: BandClassifier
    fine: BandClassifier
    position: np.ndarray | None

    def outline(
        self, scan: Channels, probability: np.ndarray, lattice: Lattice, random: np.random.Generator
    ) -> Candidate | None:
        """The structure near its ``probability`` map, or None if nothing like it is there."""
        if probability.max() <= (0 if self.shape else _FAINTEST):
            return None
        if self.shape is None:
            prior: ShapePrior = thresholded(probability, lattice)
            first = rough = self.rough.predict(scan, prior)
            fitness, ambiguity = 1.0, 0.0
        else:
            search = ShapeSearch(self.shape, self.radius_mm, self.position, self.rough, scan, random)
            (first, rough, fit), ambiguity = search.run(probability, lattice)
            prior = FittedPrior(self.shape, fit, self.radius_mm)
            fitness = fit.fitness
        if not rough.mask.any():
            return None
        fine = self.fine.predict(scan, MaskPrior(rough.mask, rough.lattice, prior.to_frame))
        return Candidate(first, rough, fine.pruned(prior) if self.shape else fine, fitness, ambiguity)

    def top_probability(self, probability: np.ndarray, lattice: Lattice) -> float:
        """The mean over the likeliest voxels, as many as fill half the usual shape."""
        if self.shape is None:
            return 1.0
        voxels = int(np.clip(self.shape.mean_target.volume / lattice.voxel_size / 2, 1, probability.size))
        return float(np.sort(probability, axis=None)[-voxels:].mean())


def thresholded(probability: np.ndarray, lattice: Lattice) -> MaskPrior:
    """The prior of a structure that has no shape to fit."""
    return MaskPrior(probability >= min(0.35, probability.max() / 2), lattice)
