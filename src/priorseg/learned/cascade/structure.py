"""What the hybrid knows about one structure, and how it finds that structure from a map of chances."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from priorseg.classifiers.probe_trees import chance
from priorseg.image.filters import blur, resize
from priorseg.image.labels import count, main_pieces
from priorseg.image.lattice import Lattice, resample
from priorseg.learned.cascade.band import CERTAIN, Adapter, Hint, Verdict
from priorseg.learned.data.preprocessing import Scan
from priorseg.metrics import dice
from priorseg.shape.overlap import Target
from priorseg.shape.pose import pose
from priorseg.shape.space import Fit, ShapeSpace, soft_dice
from priorseg.shape.swarm import QUICK, Limits

_SIGMAS = 2.5
_MOST_ROUNDS = 7
_RESTING_DICE = 0.97
_MEMORY = 0.4  # the share of a round's odds that comes from the rounds before
_FIT_POWER = 6  # how much more a good fit counts than the evidence for its place
_CORE_VOXELS = 30_000
_FAINTEST = 0.1  # with no shape to confirm it, a smaller chance is not followed up
_POOR_FIT = 0.82
_CLEARLY_FITTER = 0.03
_RETRY_SCALE = 0.9
_SAME_DICE = 0.95
_LEAST_SPREAD, _LEAST_USUAL = 0.1, 0.05
_CANDIDATES = 3
_RIVAL = 0.25  # a second place is tried if it has this share of the first one's evidence


class Finding(NamedTuple):
    """A structure's log odds, with those of the ``first`` and the last ``rough`` round.

    ``fitness`` is their Dice with the nearest learned shape, and ``rivalry`` how nearly a fit elsewhere won.
    """

    verdict: Verdict
    first: Verdict
    rough: Verdict
    fitness: float
    rivalry: float


class _Attempt(NamedTuple):
    verdict: Verdict
    fit: Fit
    first: Verdict


@dataclass(frozen=True)
class Expert:
    """``shape`` is None for a structure with no stable shape or place, such as scattered lesions."""

    radius_mm: float
    shape: ShapeSpace | None
    rough: Adapter
    fine: Adapter
    places: np.ndarray | None

    def outline(
        self, scan: Scan, chances: np.ndarray, lattice: Lattice, random: np.random.Generator
    ) -> Finding | None:
        """The structure near its ``chances``, or None if nothing like it is there."""
        if chances.max() <= (0 if self.shape else _FAINTEST):
            return None
        if self.shape is None:
            hint, fitness = Hint.of_mask(suspects(chances), lattice, np.eye(chances.ndim + 1)), 1.0
            first = rough = self.rough.decide(scan, hint)
            rivalry = 0.0
        else:
            candidates = self._candidates(scan, chances, lattice, random)
            attempts = [(self._settle(scan, fit, random), support) for fit, support in candidates]
            merits = np.array([each.fit.fitness**_FIT_POWER * support for each, support in attempts]) + 1e-12
            rough, fit, first = self._retried(attempts[merits.argmax()][0], scan, random)
            others = (
                merit / merits.max() * (1 - agreement(each.verdict, rough))
                for (each, _), merit in zip(attempts, merits, strict=True)
            )
            hint, fitness, rivalry = shape_hint(self.shape, fit, self.radius_mm), fit.fitness, max(others)
        if not (rough.odds > 0).any():
            return None
        fine = self.fine.decide(scan, Hint.of_mask(rough.odds > 0, rough.lattice, hint.to_frame))
        return Finding(_attached(fine, hint) if self.shape else fine, first, rough, fitness, rivalry)

    def sureness(self, chances: np.ndarray, lattice: Lattice) -> float:
        """The mean chance of the likeliest voxels, as many as fill half the usual shape."""
        if self.shape is None:
            return 1.0
        voxels = int(np.clip(self.shape.mean_target.volume / lattice.voxel_size / 2, 1, chances.size))
        return float(np.sort(chances, axis=None)[-voxels:].mean())

    def handedness(self, finding: Finding, scan: Scan, random: np.random.Generator) -> float:
        """How much worse the shape fits the finding with left and right swapped."""
        if self.shape is None:
            return 0.0
        (odds, lattice), axis = finding.rough, scan.sideways
        low = lattice.low.copy()
        low[axis] = scan.lattice.high[axis] - lattice.high[axis]
        mirrored = Target(
            np.ascontiguousarray(np.flip(chance(2 * odds), axis)), replace(lattice, low=low), scan.lattice
        )
        return finding.fitness - self._fit(mirrored, None, random).fitness

    def _settle(
        self, scan: Scan, fit: Fit, random: np.random.Generator, known: Verdict | None = None
    ) -> _Attempt:
        """Adapt and refit until the mask rests, or is one that is ``known``. Rounds are averaged."""
        attempt = self._adapt(scan, fit, random)
        for _ in range(_MOST_ROUNDS - 1):
            if known and agreement(attempt.verdict, known) > _SAME_DICE:
                break
            earlier, attempt = attempt, self._adapt(scan, attempt.fit, random)
            odds, lattice = attempt.verdict
            before = resample(*earlier.verdict, lattice)
            verdict = Verdict((1 - _MEMORY) * odds + _MEMORY * before, lattice)
            attempt = _Attempt(verdict, attempt.fit, earlier.first)
            if dice(odds > 0, before > 0) > _RESTING_DICE:
                break
        return attempt

    def _retried(self, attempt: _Attempt, scan: Scan, random: np.random.Generator) -> _Attempt:
        """After a poor fit, start again from the mean shape in each part of it: the rest may be a leak."""
        assert self.shape is not None
        if attempt.fit.fitness > _POOR_FIT:
            return attempt
        (odds, lattice), (middle, _) = attempt.verdict, self.shape.mean_target.moments
        centre, spread = Target(chance(2 * odds), lattice, scan.lattice).moments
        best, scales = attempt, np.full(len(centre), _RETRY_SCALE)
        for step in 0.8 * np.vstack([np.diag(spread), -np.diag(spread)]):
            start = Fit(np.zeros(len(self.shape.modes)), pose(centre + step - scales * middle, scales))
            retry = self._settle(scan, start, random, attempt.verdict)
            is_fitter = retry.fit.fitness > max(best.fit.fitness, attempt.fit.fitness + _CLEARLY_FITTER)
            # One that has wandered off fits something else.
            if is_fitter and agreement(retry.verdict, attempt.verdict) > 0.55:
                best = retry._replace(first=attempt.first)
        return best

    def _candidates(
        self, scan: Scan, chances: np.ndarray, lattice: Lattice, random: np.random.Generator
    ) -> Iterator[tuple[Fit, float]]:
        """The shape fitted at each likely place, best first, with the evidence for that place."""
        assert self.shape is not None
        _, spread = self.shape.mean_target.moments
        chances, first = chances.copy(), 0.0
        for _ in range(_CANDIDATES):
            gathered = blur(chances, 0.8 * spread / lattice.spacing)
            support, first = float(gathered.max()), max(first, float(gathered.max()))
            if support < _RIVAL * first:
                return
            centre = (
                lattice.low
                + (np.array(np.unravel_index(gathered.argmax(), gathered.shape)) + 0.5) * lattice.spacing
            )
            box = lattice.box_over(centre - 4 * spread, centre + 4 * spread)
            near = chances[box.slices]
            target = Target((near / max(near.max(), 1e-12)) ** 2, lattice.part(box), scan.lattice)
            fit = self._fit(target, None, random)
            yield fit, support * self._usualness(centre / scan.lattice.high)
            chances[self.shape.draw(fit, lattice) < 0.4 * self.radius_mm] = 0

    def _usualness(self, place: np.ndarray) -> float:
        """How usual a place within the slice is, which tells a structure from a double across the body."""
        if self.places is None:
            return 1.0
        # Fields of view differ too much along a stack to say anything there.
        mean, spread = self.places[:, :2]
        return max(
            float(np.exp(-0.5 * (((place[:2] - mean) / (spread + _LEAST_SPREAD)) ** 2).sum())), _LEAST_USUAL
        )

    def _adapt(self, scan: Scan, fit: Fit, random: np.random.Generator) -> _Attempt:
        """Decide the voxels around a fit, and fit the shape to the result."""
        assert self.shape is not None
        hint = shape_hint(self.shape, fit, self.radius_mm)
        odds, lattice = self.rough.decide(scan, hint)
        verdict = _attached(Verdict(blur(odds, 0.5), lattice), hint)
        return _Attempt(
            verdict, self._fit(Target(chance(2 * verdict.odds), lattice, scan.lattice), fit, random), verdict
        )

    def _fit(self, target: Target, earlier: Fit | None, random: np.random.Generator) -> Fit:
        assert self.shape is not None
        mean, ndim = self.shape.mean_target, target.values.ndim
        if earlier is None:
            scale = np.clip((target.volume / mean.volume) ** (1 / ndim), 0.85, 1.3)
            earlier = Fit(
                np.zeros(len(self.shape.modes)),
                pose(target.moments[0] - scale * mean.moments[0], np.full(ndim, scale)),
            )
        reach = pose(0.6 * mean.moments[1], np.full(ndim, 0.22), 15.0)
        lowest, highest = (
            pose(np.full(ndim, shift), np.full(ndim, scale), angle)
            for shift, scale, angle in ((-np.inf, 0.55, -40), (np.inf, 2.5, 40))
        )
        limits = Limits(
            np.maximum(earlier.pose - reach, lowest), np.minimum(earlier.pose + reach, highest), reach / 2
        )
        return self.shape.fit(target, soft_dice, QUICK, limits, _SIGMAS, random, earlier)


def agreement(one: Verdict, other: Verdict) -> float:
    """The Dice of two verdicts, wherever their lattices lie."""
    (first, lattice), (second, its) = one, other
    places = zip(lattice.lines(), its.low, its.high, strict=True)
    within = reduce(np.logical_and, ((line > low) & (line < high) for line, low, high in places))
    shared = count((first > 0) & within & (resample(second, its, lattice) > 0)) * lattice.voxel_size
    return min(
        2 * shared / max(count(first > 0) * lattice.voxel_size + count(second > 0) * its.voxel_size, 1e-9),
        1.0,
    )


def _attached(verdict: Verdict, hint: Hint) -> Verdict:
    """The verdict without the pieces that lie apart from the hint's core."""
    odds, lattice = verdict
    coarse = lattice.at_most(_CORE_VOXELS)
    distances = resize(hint.draw(coarse), lattice.shape)
    kept = main_pieces(odds > 0, distances < 0.2 * distances.min())
    return Verdict(np.where((odds > 0) & ~kept, np.float32(-CERTAIN / 2), odds), lattice)


def shape_hint(shape: ShapeSpace, fit: Fit, radius_mm: float) -> Hint:
    return Hint(shape.block(fit, 0.0), partial(shape.draw, fit), np.linalg.inv(shape.matrix(fit)) / radius_mm)


def suspects(chances: np.ndarray) -> np.ndarray:
    """Where to look for a structure that has no shape to fit."""
    return np.asarray(chances >= min(0.35, chances.max() / 2))
