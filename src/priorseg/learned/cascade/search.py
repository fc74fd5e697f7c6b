"""Step 2 of the hybrid: fit the shape where the locator points, then classify and refit until it rests."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from priorseg.image.filters import blur
from priorseg.image.lattice import Lattice, resample
from priorseg.learned.cascade.band import BandClassifier
from priorseg.learned.cascade.logits import LogitMap
from priorseg.learned.data.preprocessing import Channels
from priorseg.metrics import dice
from priorseg.shape.overlap import Target
from priorseg.shape.pose import pose
from priorseg.shape.prior import FittedPrior
from priorseg.shape.space import Fit, ShapeSpace, soft_dice
from priorseg.shape.swarm import QUICK, Limits

_SIGMAS = 2.5
_MOST_PEAKS = 3
_LEAST_PEAK = 0.25  # as a share of the highest
_LEAST_SPREAD = 0.1
_LEAST_POSITION_PRIOR = 0.05
_FIT_POWER = 6  # how much more a good fit counts than the evidence for its place
_MOST_ROUNDS = 7
_MOMENTUM = 0.4  # the share of a round's logits that comes from the rounds before
_CONVERGED_DICE = 0.97
_SAME_DICE = 0.95
_POOR_FIT = 0.82
_CLEARLY_FITTER = 0.03
_RESTART_SCALE = 0.9
_RESTART_DICE = 0.55  # a restart that shares less with the first result fits something else


class Estimate(NamedTuple):
    """The logits of the ``first`` and the ``last`` round, and the shape that fits the last."""

    first: LogitMap
    last: LogitMap
    fit: Fit


@dataclass(frozen=True)
class ShapeSearch:
    """The search for one structure in one scan."""

    shape: ShapeSpace
    radius_mm: float
    position: np.ndarray | None
    band: BandClassifier
    scan: Channels
    random: np.random.Generator

    def run(self, probability: np.ndarray, lattice: Lattice) -> tuple[Estimate, float]:
        """The best estimate, and how nearly one elsewhere won."""
        found = [(self._iterated(fit), evidence) for fit, evidence in self._starts(probability, lattice)]
        scores = np.array([each.fit.fitness**_FIT_POWER * evidence for each, evidence in found]) + 1e-12
        best = self._restarted(found[scores.argmax()][0])
        return best, max(scores / scores.max() * [1 - each.last.dice(best.last) for each, _ in found])

    def _starts(self, probability: np.ndarray, lattice: Lattice) -> Iterator[tuple[Fit, float]]:
        """The shape fitted at each peak of the probability, highest first, with the evidence for it."""
        _, spread = self.shape.mean_target.moments
        remaining = probability.copy()
        highest = 0.0
        for _ in range(_MOST_PEAKS):
            smooth = blur(remaining, 0.8 * spread / lattice.spacing)
            peak = float(smooth.max())
            highest = max(highest, peak)
            if peak < _LEAST_PEAK * highest:
                return
            index = np.array(np.unravel_index(smooth.argmax(), smooth.shape))
            centre = lattice.low + (index + 0.5) * lattice.spacing
            box = lattice.box_over(centre - 4 * spread, centre + 4 * spread)
            near = remaining[box.slices]
            target = Target((near / max(near.max(), 1e-12)) ** 2, lattice.part(box), self.scan.lattice)
            fit = fit_shape(self.shape, target, self.random)
            yield fit, peak * self._position_prior(centre / self.scan.lattice.high)
            remaining[self.shape.draw(fit, lattice) < 0.4 * self.radius_mm] = 0

    def _position_prior(self, position: np.ndarray) -> float:
        """How usual a place within the slice is, which tells a structure from a double across the body."""
        if self.position is None:
            return 1.0
        # Fields of view differ too much along a stack to say anything there.
        mean, spread = self.position[:, :2]
        deviations = (position[:2] - mean) / (spread + _LEAST_SPREAD)
        return max(float(np.exp(-0.5 * (deviations**2).sum())), _LEAST_POSITION_PRIOR)

    def _round(self, fit: Fit) -> tuple[LogitMap, Fit]:
        """Classify the voxels around a fit, and fit the shape to the result."""
        prior = FittedPrior(self.shape, fit, self.radius_mm)
        logits, lattice = self.band.predict(self.scan, prior)
        result = LogitMap(blur(logits, 0.5), lattice).pruned(prior)
        return result, fit_shape(self.shape, result.target(self.scan.lattice), self.random, fit)

    def _iterated(self, fit: Fit, known: LogitMap | None = None) -> Estimate:
        """Rounds are averaged until the mask converges, or is one that is ``known``."""
        first, fit = self._round(fit)
        last = first
        for _ in range(_MOST_ROUNDS - 1):
            if known and last.dice(known) > _SAME_DICE:
                break
            (logits, lattice), fit = self._round(fit)
            before = resample(*last, lattice)
            last = LogitMap((1 - _MOMENTUM) * logits + _MOMENTUM * before, lattice)
            if dice(logits > 0, before > 0) > _CONVERGED_DICE:
                break
        return Estimate(first, last, fit)

    def _restarted(self, estimate: Estimate) -> Estimate:
        """After a poor fit, start again from the mean shape in each part of it: the rest may be a leak."""
        if estimate.fit.fitness > _POOR_FIT:
            return estimate
        middle, _ = self.shape.mean_target.moments
        centre, spread = estimate.last.target(self.scan.lattice).moments
        scales = np.full(len(centre), _RESTART_SCALE)
        best = estimate
        for step in 0.8 * np.vstack([np.diag(spread), -np.diag(spread)]):
            start = Fit(np.zeros(len(self.shape.modes)), pose(centre + step - scales * middle, scales))
            _, last, fit = self._iterated(start, estimate.last)
            is_fitter = fit.fitness > max(best.fit.fitness, estimate.fit.fitness + _CLEARLY_FITTER)
            if is_fitter and last.dice(estimate.last) > _RESTART_DICE:
                best = Estimate(estimate.first, last, fit)
        return best


def fit_shape(
    shape: ShapeSpace, target: Target, random: np.random.Generator, start: Fit | None = None
) -> Fit:
    """The best soft Dice near ``start``, which by default is the mean shape at the target's moments."""
    mean, ndim = shape.mean_target, target.values.ndim
    if start is None:
        scale = np.clip((target.volume / mean.volume) ** (1 / ndim), 0.85, 1.3)
        shift = target.moments[0] - scale * mean.moments[0]
        start = Fit(np.zeros(len(shape.modes)), pose(shift, np.full(ndim, scale)))
    reach = pose(0.6 * mean.moments[1], np.full(ndim, 0.22), 15.0)
    low = np.maximum(start.pose - reach, pose(np.full(ndim, -np.inf), np.full(ndim, 0.55), -40))
    high = np.minimum(start.pose + reach, pose(np.full(ndim, np.inf), np.full(ndim, 2.5), 40))
    return shape.fit(target, soft_dice, QUICK, Limits(low, high, reach / 2), _SIGMAS, random, start)
