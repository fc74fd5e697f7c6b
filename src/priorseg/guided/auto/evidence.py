"""How much a mask looks like an object, so that a proposal can choose among its guesses."""

from typing import NamedTuple

import numpy as np

from priorseg.guided.auto.contours import fitted_radius
from priorseg.guided.roi import CLASSES, Roi
from priorseg.image.filters import gradient
from priorseg.image.labels import count
from priorseg.intensity.histogram import overlap, quantiles


class Evidence(NamedTuple):
    """Signs of an object, none of which depends on its size or on the intensity scale."""

    edge: float  # log of the slope on the outline over the slope inside
    separation: float  # how little the histograms inside and just outside overlap
    solidity: float  # the share of the mask within the ellipse of the same moments
    sidedness: float  # 1 if the surroundings are all brighter or all darker, 0 if half are


class Judge:
    """Weighs masks of one roi."""

    def __init__(self, roi: Roi) -> None:
        self._roi = roi
        self._smooth = roi.blur(roi.values, roi.between(0.03, 0.06))
        slope = np.sqrt((gradient(self._smooth, roi.spacing) ** 2).sum(axis=0))
        # One huge step, as at the rim of padding, must not make every other edge look flat.
        usual = np.clip(2 * quantiles(slope, 0.75)[0], slope.mean() / 10, slope.mean())
        self._log_slope = np.log(slope + np.float32(0.15 * usual + 1e-9))

    def logit(self, mask: np.ndarray, weights: tuple[Evidence, Evidence]) -> float:
        """The logit that ``mask`` is an object, from the weights for a clear and a faint roi."""
        return float(
            np.dot([self._roi.between(*pair) for pair in zip(*weights, strict=True)], self.weigh(mask))
        )

    def weigh(self, mask: np.ndarray) -> Evidence:
        roi = self._roi
        size = roi.size_of(count(mask))
        soft = roi.blur(mask, 0.1 * size, at_least=0.6)
        rim, shell = (soft > 0.25) & (soft < 0.75), (soft > 0.002) & (soft < 0.15)
        if not (rim.any() and shell.any()):
            return Evidence(0.0, 0.0, 0.0, 0.0)
        (median,) = quantiles(self._smooth[mask], 0.5)
        around = self._smooth[shell]
        edge = self._log_slope[rim].mean() - self._log_slope[soft >= 0.85 * soft.max()].mean()
        # Clear is clear: without the cap, the rim of air or padding would beat every organ.
        return Evidence(
            edge=min(edge, 1.8),
            separation=self.difference(mask, shell),
            solidity=(fitted_radius(roi, mask)[mask] < size).mean(),
            sidedness=abs(np.sign(around - median).mean()),
        )

    def difference(self, first: np.ndarray, second: np.ndarray) -> float:
        """How little the histograms of two regions overlap, from 0 to 1; 0 if either is empty."""
        counts = [np.bincount(self._roi.classes[part], minlength=CLASSES) for part in (first, second)]
        return 1 - overlap(*counts)
