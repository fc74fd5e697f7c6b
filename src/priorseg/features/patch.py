"""What a voxel classifier sees: a block of a scan, with a shape prior or with earlier probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from priorseg.image.filters import blur, gradient, resize
from priorseg.image.lattice import Lattice
from priorseg.intensity.histogram import quantiles
from priorseg.shape.prior import ShapePrior

_BINS = 96


class Scale(NamedTuple):
    """The spacing that a classifier works at, and the length that its blurs and offsets count in."""

    spacing: np.ndarray
    unit_mm: float


@dataclass
class Patch:
    """Channels from 0 to 1 on a lattice. The surroundings of ``prior`` end ``reach_mm`` outside it."""

    values: np.ndarray
    lattice: Lattice
    unit_mm: float
    probabilities: Sequence[np.ndarray] = ()
    prior: ShapePrior | None = None
    reach_mm: float = 0.0
    _blurred: dict[tuple[int, float], np.ndarray] = field(default_factory=dict, init=False)
    _ratios: dict[int, np.ndarray] = field(default_factory=dict, init=False)

    def blur(self, array: np.ndarray, sigma: float) -> np.ndarray:
        sigmas = sigma * self.unit_mm / self.lattice.spacing
        if sigma < 2.5:
            return blur(array, sigmas)
        # A wide blur needs few voxels.
        return resize(resize(array, np.ceil(array.shape / np.maximum(sigmas / 1.5, 1)), sigmas), array.shape)

    def blurred(self, channel: int, sigma: float) -> np.ndarray:
        if (channel, sigma) not in self._blurred:
            self._blurred[channel, sigma] = self.blur(self.values[channel], sigma)
        return self._blurred[channel, sigma]

    @cached_property
    def distances(self) -> np.ndarray:
        assert self.prior is not None
        return self.prior.distances(self.lattice)

    def normals(self, voxels: np.ndarray) -> np.ndarray | None:
        """The prior's outward normal at the flat indices ``voxels``, a row an axis."""
        if self.prior is None:
            return None
        slopes = gradient(self.blur(self.distances, 1.0), self.lattice.spacing)
        slopes = slopes.reshape(len(slopes), -1).take(voxels, axis=1)
        return np.asarray(slopes / (np.sqrt((slopes**2).sum(axis=0)) + 1e-3))

    @cached_property
    def core(self) -> np.ndarray:
        """The voxels well inside the prior; never none."""
        deepest = self.distances.min()
        return np.asarray(self.distances <= max(0.25 * deepest, deepest))

    def core_quartiles(self, channel: int, sigma: float) -> list[float]:
        values = self.blurred(channel, sigma)[self.core]
        return quantiles(values[:: len(values) // 3000 + 1], 0.25, 0.5, 0.75)

    def log_likelihood_ratio(self, channel: int) -> np.ndarray:
        """From the histograms of the core and of the surroundings: the prior of Hmida et al."""
        if channel not in self._ratios:
            bins = (self.blurred(channel, 0.7).clip(0, 1) * np.float32(_BINS - 1)).astype(np.uint8)
            around = (self.distances > 0.1 * self.reach_mm) & (self.distances < self.reach_mm)
            inner, outer = (blur(np.bincount(bins[part], minlength=_BINS), 1) for part in (self.core, around))
            table = np.log((inner / (inner.sum() + 1) + 1e-3) / (outer / (outer.sum() + 1) + 1e-3))
            self._ratios[channel] = table.take(bins)
        return self._ratios[channel]
