"""One structure's logits on a lattice of the scan, which each stage hands to the next."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from priorseg.classifiers.voxel import sigmoid
from priorseg.image.filters import resize
from priorseg.image.labels import count, main_pieces
from priorseg.image.lattice import Lattice, resample
from priorseg.shape.overlap import Target
from priorseg.shape.prior import ShapePrior

CERTAIN = 8.0  # the logit of voxels that are not classified
PRUNED = -CERTAIN / 2  # and of pieces that were cut away
_CORE_VOXELS = 30_000


class LogitMap(NamedTuple):
    logits: np.ndarray
    lattice: Lattice

    @property
    def mask(self) -> np.ndarray:
        return self.logits > 0

    def target(self, scan: Lattice) -> Target:
        """Sharpened probabilities, to fit a shape to."""
        return Target(sigmoid(2 * self.logits), self.lattice, scan)

    def dice(self, other: "LogitMap") -> float:
        """Of the two masks, wherever their lattices lie."""
        axes = zip(self.lattice.lines(), other.lattice.low, other.lattice.high, strict=True)
        within = reduce(np.logical_and, ((line > low) & (line < high) for line, low, high in axes))
        shared = count(self.mask & within & (resample(*other, self.lattice) > 0)) * self.lattice.voxel_size
        total = sum(count(each.mask) * each.lattice.voxel_size for each in (self, other))
        return min(2 * shared / max(total, 1e-9), 1.0)

    def pruned(self, prior: ShapePrior) -> "LogitMap":
        """Without the pieces that lie apart from the prior's core."""
        distances = resize(prior.distances(self.lattice.at_most(_CORE_VOXELS)), self.lattice.shape)
        kept = main_pieces(self.mask, distances < 0.2 * distances.min())
        return LogitMap(np.where(self.mask & ~kept, np.float32(PRUNED), self.logits), self.lattice)
