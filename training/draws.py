"""The random draws that scenes are made of."""

from collections.abc import Mapping
from typing import TypeVar

import numpy as np

from priorseg.image.filters import resize

Option = TypeVar("Option")


class Random(np.random.Generator):
    """A seeded generator with a few more distributions."""

    def __init__(self, *seed: int) -> None:
        super().__init__(np.random.PCG64(seed))

    def happens(self, probability: float) -> bool:
        return self.random() < probability

    def log_uniform(self, low: float, high: float) -> float:
        return low * (high / low) ** self.random()

    def sign(self) -> int:
        return 1 if self.happens(0.5) else -1

    def among(self, weights: Mapping[Option, float]) -> Option:
        """One of the keys, as often as its weight says."""
        totals = np.cumsum(list(weights.values()))
        return list(weights)[totals.searchsorted(self.random() * totals[-1])]

    def direction(self, ndim: int) -> np.ndarray:
        vector = self.normal(size=ndim)
        return vector / np.sqrt(vector @ vector)

    def voxel(self, mask: np.ndarray) -> tuple[np.intp, ...]:
        """The index of one voxel of ``mask``."""
        voxels = np.flatnonzero(mask)
        return np.unravel_index(voxels[self.integers(len(voxels))], mask.shape)

    def field(self, shape: tuple[int, ...], cells: float | np.ndarray) -> np.ndarray:
        """Smooth noise of about unit variance, with about ``cells`` bumps along each axis."""
        coarse = np.minimum(np.ceil(cells), shape).astype(int)
        return resize(self.standard_normal(coarse, np.float32) * 1.35 ** len(shape), shape, 0.55)
