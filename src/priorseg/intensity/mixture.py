"""A mixture of Gaussians, fitted by EM on a histogram."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from priorseg.intensity.fcm import best_split_means
from priorseg.intensity.histogram import Histogram

_MAX_ITERATIONS = 50
_TOLERANCE_BINS = 0.01


@dataclass(frozen=True)
class Mixture:
    """Each class's mean, standard deviation and share of the voxels."""

    means: np.ndarray
    spreads: np.ndarray
    shares: np.ndarray

    @classmethod
    def from_weights(cls, binned: Histogram, weights: np.ndarray) -> Mixture:
        """The M step, equations 8 and 9, from how many voxels of each bin (a row) each class holds."""
        totals = weights.sum(axis=0) + 1e-12
        means = binned.levels @ weights / totals
        variances = ((binned.levels[:, None] - means) ** 2 * weights).sum(axis=0) / totals
        # A class on one value, such as padding, keeps a bin's width instead of collapsing.
        return cls(means, np.sqrt(variances + binned.width**2 / 4), totals / totals.sum())

    def likelihoods(self, levels: np.ndarray) -> np.ndarray:
        """The density of each level (a row) in each class, over that of the likeliest: equation 7."""
        energy = 0.5 * ((levels[:, None] - self.means) / self.spreads) ** 2 + np.log(self.spreads)
        return np.asarray(np.exp(energy.min(axis=1, keepdims=True) - energy))

    def posteriors(self, levels: np.ndarray) -> np.ndarray:
        joint = self.likelihoods(levels) * self.shares
        return np.asarray(joint / joint.sum(axis=1, keepdims=True))


def fit_mixture(binned: Histogram, classes: int) -> Mixture:
    nearest = np.abs(binned.levels[:, None] - best_split_means(binned, classes)).argmin(axis=1)
    mixture = Mixture.from_weights(binned, np.eye(classes)[nearest] * binned.counts[:, None])
    for _ in range(_MAX_ITERATIONS):
        previous = mixture
        mixture = Mixture.from_weights(binned, mixture.posteriors(binned.levels) * binned.counts[:, None])
        if np.abs(mixture.means - previous.means).max() < _TOLERANCE_BINS * binned.width:
            break
    return mixture
