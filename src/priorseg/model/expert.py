"""What the hybrid knows about one structure, and how it finds that structure from a map of chances."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from priorseg.image.filters import blur
from priorseg.image.labels import main_pieces
from priorseg.image.lattice import Lattice
from priorseg.model.adapt import CERTAIN, Adapter, Hint, Verdict
from priorseg.model.classifier import chance
from priorseg.model.scan import Scan
from priorseg.shape.overlap import Target
from priorseg.shape.pose import pose
from priorseg.shape.space import Fit, ShapeSpace, soft_dice
from priorseg.shape.swarm import QUICK, Limits

_SIGMAS = 2.5
_ROUNDS = 3
_CANDIDATES = 3
_RIVAL = 0.25  # a second place is tried if it has this share of the first one's evidence


class _Attempt(NamedTuple):
    verdict: Verdict
    fit: Fit


@dataclass(frozen=True)
class Expert:
    """``shape`` is None for a structure with no stable shape or place, such as scattered lesions."""

    radius_mm: float
    shape: ShapeSpace | None
    rough: Adapter
    fine: Adapter

    def outline(
        self, scan: Scan, chances: np.ndarray, lattice: Lattice, random: np.random.Generator
    ) -> Verdict | None:
        """The structure's log odds, or None if nothing like it is there."""
        if not chances.max() > 0:
            return None
        if self.shape is None:
            to_frame = np.eye(chances.ndim + 1)
            verdict = self.rough.decide(scan, Hint.of_mask(suspects(chances), lattice, to_frame))
        else:
            attempts = [
                (self._adapt(scan, fit, random), support)
                for fit, support in self._candidates(scan, chances, lattice, random)
            ]
            attempt = max(attempts, key=lambda pair: pair[0].fit.fitness ** 2 * pair[1] ** 0.5)[0]
            for _ in range(_ROUNDS - 1):
                attempt = self._adapt(scan, attempt.fit, random)
            verdict, to_frame = attempt.verdict, shape_hint(self.shape, attempt.fit, self.radius_mm).to_frame
        if not (verdict.odds > 0).any():
            return None
        return self.fine.decide(scan, Hint.of_mask(verdict.odds > 0, verdict.lattice, to_frame))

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
            yield fit, support
            chances[self.shape.draw(fit, lattice) < 0.4 * self.radius_mm] = 0

    def _adapt(self, scan: Scan, fit: Fit, random: np.random.Generator) -> _Attempt:
        """Decide the voxels around a fit, drop what hangs apart from it, and fit the shape to the rest."""
        assert self.shape is not None
        hint = shape_hint(self.shape, fit, self.radius_mm)
        odds, lattice = self.rough.decide(scan, hint)
        odds = blur(odds, 0.5)
        distances = hint.draw(lattice)
        odds[(odds > 0) & ~main_pieces(odds > 0, distances < 0.3 * distances.min())] = -CERTAIN / 2
        return _Attempt(
            Verdict(odds, lattice), self._fit(Target(chance(2 * odds), lattice, scan.lattice), fit, random)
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


def shape_hint(shape: ShapeSpace, fit: Fit, radius_mm: float) -> Hint:
    return Hint(shape.block(fit, 0.0), partial(shape.draw, fit), np.linalg.inv(shape.matrix(fit)) / radius_mm)


def suspects(chances: np.ndarray) -> np.ndarray:
    """Where to look for a structure that has no shape to fit."""
    return np.asarray(chances >= min(0.35, chances.max() / 2))
