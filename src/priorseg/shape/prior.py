"""Shape priors: where a structure is thought to lie, as a signed distance map that is drawn on demand."""

from typing import Protocol

import numpy as np

from priorseg.image.distance import signed_distance
from priorseg.image.lattice import Lattice, resample
from priorseg.shape.space import Fit, ShapeSpace


class ShapePrior(Protocol):
    """``block`` holds the corners around the shape, and ``to_frame`` takes millimetres to its own frame."""

    block: tuple[np.ndarray, np.ndarray]
    to_frame: np.ndarray

    def distances(self, lattice: Lattice) -> np.ndarray:
        """Millimetres to the outline, negative inside, on any lattice of the scan."""


class FittedPrior:
    """A member of a shape space. Its frame counts in ``radius_mm``."""

    def __init__(self, shape: ShapeSpace, fit: Fit, radius_mm: float) -> None:
        self.block = shape.block(fit, 0.0)
        self.to_frame = np.linalg.inv(shape.matrix(fit)) / radius_mm
        self._shape = shape
        self._fit = fit

    def distances(self, lattice: Lattice) -> np.ndarray:
        return self._shape.draw(self._fit, lattice)


class MaskPrior:
    """The outline of an earlier mask, which must have voxels. Its frame is the scan's by default."""

    def __init__(self, mask: np.ndarray, lattice: Lattice, to_frame: np.ndarray | None = None) -> None:
        self.block = lattice.around(mask)
        self.to_frame = np.eye(mask.ndim + 1) if to_frame is None else to_frame
        self._distances = signed_distance(mask, lattice.spacing)
        self._lattice = lattice

    def distances(self, lattice: Lattice) -> np.ndarray:
        axes = zip(lattice.lines(), self._lattice.low.tolist(), self._lattice.high.tolist(), strict=True)
        beyond = sum(np.maximum(low - line, line - high).clip(0) for line, low, high in axes)
        return np.asarray(resample(self._distances, self._lattice, lattice) + beyond)
