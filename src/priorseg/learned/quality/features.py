"""What a method can notice about its own result with no truth at hand, and what is usual for a model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class ErrorSignals(NamedTuple):
    """Each runs from 0, for nothing amiss, to 1."""

    shape_misfit: float  # between the mask and the nearest learned shape
    ambiguity: float  # how nearly a fit elsewhere won
    drift: float  # from the first round to the last
    fine_change: float  # from the last round to the fine stage
    uncertainty: float  # the Dice that the voxels' own probabilities expect to lose
    locator_mismatch: float  # between the mask and the locator's probabilities
    histogram_overlap: float  # between the inside and just outside


class QualityFeatures(NamedTuple):
    errors: ErrorSignals
    top_probability: float  # the locator's mean over its likeliest voxels
    scan_top_probability: float  # the mean of that over the structures
    chirality: float  # how much better the shape fits the mask than its mirror image
    intensities: np.ndarray  # the median of each channel


class Baseline(NamedTuple):
    """One structure's medians on training scans. ``size`` is in cubic millimetres, or square ones in 2-D."""

    size: float
    dice: float
    errors: ErrorSignals
    chirality: float
    intensities: np.ndarray

    @classmethod
    def of(cls, size: float, results: Sequence[tuple[float, QualityFeatures]]) -> "Baseline":
        """From the Dice and the features of some results."""
        rows = ((dice, each.errors, each.chirality, each.intensities) for dice, each in results)
        dice, errors, chirality, intensities = (np.median(each, axis=0) for each in zip(*rows, strict=True))
        return cls(size, float(dice), ErrorSignals(*errors.tolist()), float(chirality), intensities)
