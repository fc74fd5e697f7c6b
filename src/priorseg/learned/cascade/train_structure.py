"""Training an expert. Its trees must learn from flawed guides, or they would only copy the guide."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from priorseg.classifiers.probe_trees import Plan
from priorseg.image.filters import blur
from priorseg.image.lattice import Lattice, resample
from priorseg.learned.cascade.band import Hint, Lesson, learn_to_adapt, plan_features
from priorseg.learned.cascade.structure import Expert, shape_hint, suspects
from priorseg.learned.data import augment
from priorseg.learned.data.fingerprint import Profile
from priorseg.learned.data.preprocessing import Scan
from priorseg.shape.align import align
from priorseg.shape.overlap import Target
from priorseg.shape.pose import pose
from priorseg.shape.space import Fit, ShapeSpace

_LESSONS = (162, 54)
_SAMPLES = (260_000, 180_000)
_TREES = (240, 160)
_REACH_RADII = 0.55
_FINE_REACH_VOXELS = 3.5


@dataclass(frozen=True)
class CloseUp:
    """A training scan around one structure. ``shares`` holds its own share of each voxel, and the others'."""

    values: np.ndarray
    shares: np.ndarray
    lattice: Lattice
    scan: Lattice
    chances: tuple[np.ndarray, Lattice] | None = None

    def respaced(self, spacing: np.ndarray) -> "CloseUp":
        lattice = self.lattice.respaced(spacing)
        values, shares = (
            np.array([resample(each, self.lattice, lattice) for each in stack])
            for stack in (self.values, self.shares)
        )
        return replace(self, values=values, shares=shares, lattice=lattice)

    @property
    def mask(self) -> Target:
        lattice = self.lattice
        box = lattice.box_over(*lattice.around(self.shares[0] > 0, 0.25 * (lattice.high - lattice.low).min()))
        return Target(np.ascontiguousarray(self.shares[0][box.slices]), lattice.part(box), self.scan)

    def imagined(self, hint: Hint, margin_mm: float, random: np.random.Generator) -> Lesson:
        box = self.lattice.box_over(hint.block[0] - margin_mm, hint.block[1] + margin_mm)
        shares = self.shares[:, *box.slices]
        values = augment.appearance(self.values[:, *box.slices], shares, random)
        return Lesson(
            Scan(list(values), self.lattice.part(box), np.tile([0.0, 1.0], (len(values), 1))), shares[0], hint
        )


def teach(profile: Profile, close_ups: Sequence[CloseUp], random: np.random.Generator) -> Expert:
    (rough_spacing, rough_mm), (fine_spacing, fine_mm) = profile.rough, profile.fine
    smaller = [close_up.respaced(rough_spacing) for close_up in close_ups]
    shape, flawed = (
        _shape_hints(profile, smaller, random) if profile.stable else (None, _located_hints(smaller))
    )
    channels, axes = len(close_ups[0].values), range(len(rough_spacing) if shape else 0)
    reach_mm = max(_REACH_RADII * profile.radius_mm, 4 * rough_mm)

    def rough_lesson(number: int, random: np.random.Generator, flaw: float | None = None) -> Lesson:
        hint = flawed(number % len(smaller), random.uniform(0.1, 1.3) if flaw is None else flaw, random)
        return smaller[number % len(smaller)].imagined(hint, reach_mm + 3 * rough_mm, random)

    features = plan_features(Plan(rough_spacing, rough_mm, random), channels, axes)
    rough = learn_to_adapt(
        rough_lesson, max(_LESSONS[0], len(smaller)), features, reach_mm, 1e6, _SAMPLES[0], _TREES[0], random
    )
    band_mm = max(_FINE_REACH_VOXELS * fine_mm, 1.2 * fine_spacing.max())

    def fine_lesson(number: int, random: np.random.Generator) -> Lesson:
        scan, _, hint = rough_lesson(number, random, random.uniform(0.1, 0.6))
        odds, lattice = rough.decide(scan, hint)
        if (mask := blur(odds, 0.5) > 0).any():
            # The rough trees have seen this scan, and do worse on a new one.
            hint = _dented(Hint.of_mask(mask, lattice, hint.to_frame), 0.4 * rough_mm, 8, random)
        return close_ups[number % len(close_ups)].imagined(hint, band_mm + 3 * fine_spacing.max(), random)

    features = plan_features(Plan(fine_spacing, fine_mm, random), channels, axes)
    fine = learn_to_adapt(
        fine_lesson,
        max(_LESSONS[1], len(smaller)),
        features,
        band_mm,
        band_mm,
        _SAMPLES[1],
        _TREES[1],
        random,
    )
    return Expert(profile.radius_mm, shape, rough, fine, profile.places)


Flawed = Callable[[int, float, np.random.Generator], Hint]
"""From a case's number and a degree of flaw, 0 to 1, to a hint."""


def _shape_hints(
    profile: Profile, close_ups: Sequence[CloseUp], random: np.random.Generator
) -> tuple[ShapeSpace, Flawed]:
    """The shape space, and hints that are other cases' shapes knocked out of pose."""
    frame, maps, poses = align([close_up.mask for close_up in close_ups], True, random)
    shape, weights = ShapeSpace.learn(frame, maps)
    ndim, spread = len(frame.shape), shape.mean_target.moments[1]

    def flawed(case: int, flaw: float, random: np.random.Generator) -> Hint:
        others = np.delete(weights, case, axis=0) if len(weights) > 1 else weights
        mixed = random.dirichlet(np.full(len(others), 0.4)) @ others
        own = random.uniform(0, 0.6) * (1 - flaw)
        jitter = (
            pose(0.4 * spread, np.full(ndim, 0.13), 9.0)
            * flaw
            * np.clip(random.normal(size=poses.shape[1]), -2.5, 2.5)
        )
        hint = shape_hint(
            shape, Fit(own * weights[case] + (1 - own) * mixed, poses[case] + jitter), profile.radius_mm
        )
        # With few cases, other shapes are scarce and dents stand in for them.
        return _dented(hint, (0.03 + 0.1 / len(weights)) * profile.radius_mm, 5, random)

    return shape, flawed


def _located_hints(close_ups: Sequence[CloseUp]) -> Flawed:
    """Hints that are what the locator suspects in the training scans, at thresholds that let errors in."""

    def flawed(case: int, flaw: float, random: np.random.Generator) -> Hint:
        located = close_ups[case].chances
        assert located is not None
        chances, lattice = located
        noise = np.exp(flaw * (random.normal(0.5, 1) + augment.smooth_noise(chances.shape, 10, random)))
        return Hint.of_mask(suspects(chances * noise), lattice, np.eye(chances.ndim + 1))

    return flawed


def _dented(hint: Hint, depth_mm: float, bumps: int, random: np.random.Generator) -> Hint:
    seed = random.integers(2**32)

    def draw(lattice: Lattice) -> np.ndarray:
        distances = hint.draw(lattice)
        depth = min(depth_mm, 0.4 * abs(float(distances.min())))
        random = np.random.default_rng(seed)
        return distances + depth * (
            augment.smooth_noise(lattice.shape, bumps, random) + np.float32(random.uniform(-1, 1))
        )

    return hint._replace(draw=draw)
