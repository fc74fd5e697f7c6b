"""HMRF-EM: a Gaussian mixture whose labels prefer to agree with their neighbours (Potts)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from priorseg.image.neighbours import Neighbours, neighbours
from priorseg.intensity.histogram import Histogram
from priorseg.intensity.mixture import Mixture, fit_mixture
from priorseg.parallel import kernel, map_ranges

_TOLERANCE = 1e-3  # share of the voxels that may still change class


@dataclass(frozen=True)
class Classes:
    """Labels from 1 by rising mean, 0 where a voxel was left out, and the mixture behind them."""

    labels: np.ndarray
    mixture: Mixture
    converged: bool


def hmrf_em(
    binned: Histogram, spacing: np.ndarray, classes: int, beta: float = 0.7, max_iterations: int = 20
) -> Classes:
    """Start from plain EM, then alternate ICM and the M step.

    ``beta`` is the energy of disagreeing with one nearest neighbour. Raising it gives smoother classes.
    """
    mixture = fit_mixture(binned, classes)
    labels = binned.paint(mixture.posteriors(binned.levels).argmax(axis=1).astype(np.uint8) + 1)
    refitted = partial(Mixture.from_weights, binned)
    mixture, converged = icm(labels, binned, spacing, mixture, beta, max_iterations, _TOLERANCE, refitted)
    order = np.argsort(mixture.means)
    renumbered = np.append(0, 1 + np.argsort(order)).astype(np.uint8)
    ordered = Mixture(mixture.means[order], mixture.spreads[order], mixture.shares[order])
    return Classes(renumbered[labels], ordered, converged)


def icm(
    labels: np.ndarray, binned: Histogram, spacing: np.ndarray, mixture: Mixture, beta: float,
    sweeps: int, tolerance: float, refitted: Callable[[np.ndarray], Mixture] | None = None,
) -> tuple[Mixture, bool]:  # fmt: skip
    """Iterated conditional modes, in place, until at most the share ``tolerance`` of the voxels changes.

    ``refitted`` is an M step after each sweep. Returns the last mixture, and whether the labels converged.
    """
    around = neighbours(labels.shape, spacing)
    for _ in range(sweeps):
        changed, weights = icm_sweep(labels, binned.bins, mixture.likelihoods(binned.levels), around, beta)
        mixture = refitted(weights) if refitted else mixture
        if changed <= tolerance * binned.counts.sum():
            return mixture, True
    return mixture, False


def neighbour_boosts(spacing: np.ndarray, beta: float) -> np.ndarray:
    """By how much a neighbour along each axis raises its class's odds; less across thick slices."""
    return np.asarray(np.exp(beta * spacing.min() / spacing))


def icm_sweep(
    labels: np.ndarray, bins: np.ndarray, likelihoods: np.ndarray, around: Neighbours, beta: float
) -> tuple[int, np.ndarray]:
    """Give each voxel its likeliest class, in place.

    Returns how many changed, and the posteriors of equation 10 summed by bin. The two colours of a
    chessboard take turns, so that the result does not depend on how threads share the work.
    """
    boosts = neighbour_boosts(around.spacing, beta)
    arrays = labels.reshape(-1), bins.reshape(-1), likelihoods, around.links, around.strides, boosts
    length = int(around.strides[-2]) if len(around.strides) > 1 else labels.size
    lines = labels.size // length
    parity = np.indices(labels.squeeze().shape[:-1]).sum(axis=0).reshape(-1) % 2
    results = []
    for first in parity, 1 - parity:
        results += map_ranges(partial(_relabel, *arrays, first, length), lines, labels.size)
    return sum(changed for changed, _ in results), np.sum([weights for _, weights in results], axis=0)


@kernel
def _relabel(
    labels: np.ndarray, bins: np.ndarray, likelihoods: np.ndarray,
    links: np.ndarray, strides: np.ndarray, boosts: np.ndarray,
    first: np.ndarray, length: int, start: int, stop: int,
) -> tuple[int, np.ndarray]:  # fmt: skip
    classes = likelihoods.shape[1]
    weights, odds, changed = np.zeros_like(likelihoods), np.zeros(classes + 1), 0
    for line in range(start, stop):
        for voxel in range(line * length + first[line], (line + 1) * length, 2):
            if labels[voxel] == 0:
                continue
            level = bins[voxel]
            for label in range(classes):
                odds[label + 1] = likelihoods[level, label]
            for axis in range(len(strides)):
                if links[voxel] >> 2 * axis & 1:
                    odds[labels[voxel - np.int64(strides[axis])]] *= boosts[axis]
                if links[voxel] >> 2 * axis & 2:
                    odds[labels[voxel + np.int64(strides[axis])]] *= boosts[axis]
            best, total = 1, 0.0
            for label in range(1, classes + 1):
                total += odds[label]
                if odds[label] > odds[best]:
                    best = label
            for label in range(classes):
                weights[level, label] += odds[label + 1] / total
            changed += best != labels[voxel]
            labels[voxel] = best
    return changed, weights
