"""Step 3 of the hybrid: around a guide, decide each voxel from how this scan's own structure looks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from priorseg.classifiers.probe_trees import Classifier, Features, Plan
from priorseg.classifiers.trees import boost
from priorseg.features.maps import Guide, Map, View
from priorseg.image.distance import signed_distance
from priorseg.image.filters import gradient
from priorseg.image.lattice import Lattice, resample
from priorseg.learned.data import augment
from priorseg.learned.data.preprocessing import Scan
from priorseg.parallel import map_threads

CERTAIN = 8.0  # the log odds of voxels that are not asked about
MOST_VOXELS = 3_000_000  # in one patch


class Verdict(NamedTuple):
    """Log odds on a lattice of the scan."""

    odds: np.ndarray
    lattice: Lattice


class Hint(NamedTuple):
    """A guide not yet drawn: its block, what draws its distance map, and the matrix to its frame."""

    block: tuple[np.ndarray, np.ndarray]
    draw: Callable[[Lattice], np.ndarray]
    to_frame: np.ndarray

    @classmethod
    def of_mask(cls, mask: np.ndarray, lattice: Lattice, to_frame: np.ndarray) -> "Hint":
        distances = signed_distance(mask, lattice.spacing)

        def draw(target: Lattice) -> np.ndarray:
            beyond = sum(
                np.maximum(low - line, line - high).clip(0)
                for line, low, high in zip(
                    target.lines(), lattice.low.tolist(), lattice.high.tolist(), strict=True
                )
            )
            return np.asarray(resample(distances, lattice, target) + beyond)

        return cls(lattice.around(mask), draw, to_frame)


@dataclass(frozen=True)
class Adapter:
    """Decides the voxels from ``depth_mm`` inside a guide to ``reach_mm`` outside it."""

    classifier: Classifier
    reach_mm: float
    depth_mm: float

    def decide(self, scan: Scan, hint: Hint) -> Verdict:
        lattice = _patch(scan.lattice, hint, self.classifier.features, self.reach_mm)
        guide = Guide(hint.draw(lattice), self.reach_mm, hint.to_frame)
        view = View(scan.on(lattice), lattice, self.classifier.features.unit_mm, guide)
        voxels = np.flatnonzero((guide.distances < self.reach_mm) & (guide.distances > -self.depth_mm))
        odds = np.where(guide.distances < 0, np.float32(CERTAIN), np.float32(-CERTAIN))
        odds.reshape(-1)[voxels] = self.classifier.log_odds(view, voxels, _normals(view, voxels))[0].clip(
            -CERTAIN, CERTAIN
        )
        return Verdict(odds, lattice)


class Lesson(NamedTuple):
    """An imagined scan around one structure, its true share of each of its voxels, and a flawed hint."""

    scan: Scan
    share: np.ndarray
    hint: Hint


def learn_to_adapt(
    imagine: Callable[[int, np.random.Generator], Lesson], lessons: int, features: Features,
    reach_mm: float, depth_mm: float, samples: int, trees: int, random: np.random.Generator,
) -> Adapter:  # fmt: skip
    def draw(job: tuple[int, np.random.Generator]) -> tuple[np.ndarray, np.ndarray]:
        (scan, share, hint), random = imagine(*job), job[1]
        lattice = _patch(scan.lattice, hint, features, reach_mm)
        guide = Guide(hint.draw(lattice), reach_mm, hint.to_frame)
        view, truth = (
            View(scan.on(lattice), lattice, features.unit_mm, guide),
            resample(share, scan.lattice, lattice),
        )
        asked = np.flatnonzero((guide.distances < reach_mm) & (guide.distances > -depth_mm))
        asked = asked if len(asked) else np.arange(truth.size)
        # About half of the samples lie near the true outline.
        near = np.abs(view.blur(truth, 1.2).ravel()[asked] - 0.5) < 0.45
        voxels = asked[augment.draw_voxels(near / max(near.mean(), 1e-3) + 1, samples // lessons, random)]
        probes = features.probes.transformed(augment.stance(truth.ndim, random))
        return probes.read(
            view.stack(features.maps), lattice.spacing, voxels, _normals(view, voxels)
        ), truth.ravel()[voxels]

    drawn = map_threads(draw, enumerate(random.spawn(lessons)))
    columns, truth = (np.concatenate(part, axis=-1) for part in zip(*drawn, strict=True))
    return Adapter(
        Classifier(features, (boost(columns, truth.clip(0, 1), trees, random),)), reach_mm, depth_mm
    )


def plan_features(plan: Plan, channels: int, axes: Sequence[int]) -> Features:
    """``axes`` are those along which the place in the shape's frame is known."""
    plan.here(
        Map("signed_distance"),
        Map("signed_distance", 0, 3.0),
        *(Map("shape_coordinate", axis) for axis in axes),
    )
    plan.along_axes(Map("signed_distance"), 2, Map("signed_distance"))
    for channel in range(channels):
        sharp, soft, wide = (Map("relative", channel, sigma) for sigma in (0.0, 0.7, 3.0))
        like, wide_like = Map("log_likelihood_ratio", channel, 0.7), Map("log_likelihood_ratio", channel, 2.5)
        flood, slope, detail = (
            Map("geodesic", channel, 0.7),
            Map("gradient", channel, 0.7),
            Map("band_pass", channel, 0.7),
        )
        plan.here(sharp, soft, wide, like, wide_like, flood, slope, detail, Map("intensity", channel, 0.7))
        plan.here(
            Map("standardised", channel, 0.7),
            Map("standardised", channel, 1.5),
            Map("locally_relative", channel, 4.0),
            Map("roughness", channel, 1.5),
        )
        plan.outward(sharp, (1, 2), sharp)
        plan.outward(soft, (1, 2, 3.5, 6))
        plan.outward(like, (1.5, 3, 5))
        plan.outward(slope, (1, 2.5))
        plan.outward(detail, (1, 2.5))
        plan.outward(flood, (2, 4), flood)
        plan.along_axes(sharp, 1)
        plan.along_axes(like, 2)
        plan.along_axes(flood, 2.5)
        plan.scattered(soft, 12 // channels, 2, 6)
        plan.scattered(wide, 8 // channels, 5, 12)
        plan.scattered(wide_like, 8 // channels, 3, 8)
    return plan.features()


def _patch(scan: Lattice, hint: Hint, features: Features, reach_mm: float) -> Lattice:
    margin = reach_mm + 2 * features.spacing
    return scan.respaced(features.spacing, (hint.block[0] - margin, hint.block[1] + margin)).at_most(
        MOST_VOXELS
    )


def _normals(view: View, voxels: np.ndarray) -> np.ndarray:
    slopes = (
        gradient(view.blur(view.guide.distances, 1.0), view.lattice.spacing)
        .reshape(len(view.lattice.shape), -1)
        .take(voxels, axis=1)
    )
    return np.asarray(slopes / (np.sqrt((slopes**2).sum(axis=0)) + 1e-3))
