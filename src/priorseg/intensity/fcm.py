"""Fuzzy c-means with fuzziness m = 2, on a histogram."""

import numpy as np

from priorseg.intensity.histogram import Histogram, check_classes

_MAX_ITERATIONS = 500
_TOLERANCE_BINS = 1e-3


def fuzzy_centres(binned: Histogram, classes: int) -> np.ndarray:
    """The centres that minimise the paper's equation 13, in rising order."""
    centres = best_split_means(binned, classes)
    for _ in range(_MAX_ITERATIONS):
        weights = memberships(binned.levels, centres) ** 2 * binned.counts[:, None]
        previous, centres = centres, binned.levels @ weights / weights.sum(axis=0)
        if np.abs(centres - previous).max() < _TOLERANCE_BINS * binned.width:
            break
    return np.sort(centres)


def fuzzy_labels(binned: Histogram, classes: int) -> np.ndarray:
    """The class, from 1 by rising centre, to which each bin belongs most."""
    return np.asarray(1 + memberships(binned.levels, fuzzy_centres(binned, classes)).argmax(axis=1), np.uint8)


def memberships(levels: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """How far each level (a row) belongs to each class (a column)."""
    closeness = 1 / (((levels[:, None] - centres) / np.ptp(centres)) ** 2 + 1e-12)
    return np.asarray(closeness / closeness.sum(axis=1, keepdims=True))


def best_split_means(binned: Histogram, classes: int) -> np.ndarray:
    """The class means of the split with the least squared error: exact k-means, by dynamic programming.

    It replaces the paper's random start, so that no class starts empty and no seed matters.
    """
    check_classes(binned, classes)
    levels, counts = binned.levels[binned.counts > 0], binned.counts[binned.counts > 0]
    voxels, sums = (np.append(0, np.cumsum(terms)) for terms in (counts, counts * (levels - levels[0])))
    # gain[i, j]: how much a class made of levels i to j - 1 lowers the squared error.
    sizes = voxels - voxels[:, None]
    gain = np.where(sizes > 0, (sums - sums[:, None]) ** 2 / np.maximum(sizes, 1), -np.inf)
    best, choices = gain[0], []
    for _ in range(classes - 1):
        totals = best[:, None] + gain
        choices.append(totals.argmax(axis=0))
        best = totals.max(axis=0)
    cuts = [len(levels)]
    for choice in reversed(choices):
        cuts.insert(0, choice[cuts[0]])
    return np.asarray(levels[0] + np.diff(sums[[0, *cuts]]) / np.diff(voxels[[0, *cuts]]))
