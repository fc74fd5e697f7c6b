"""Training one structure's stages. They learn from flawed priors, or they would only copy the prior."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from priorseg.classifiers.probe_trees import ProbeTrees
from priorseg.classifiers.voxel import Effort
from priorseg.image.filters import blur
from priorseg.image.lattice import Lattice
from priorseg.learned.cascade.band import (
    Band,
    BandClassifier,
    MakePatch,
    TrainingPatch,
    band_features,
    train_band,
)
from priorseg.learned.cascade.structure import StructureModel, thresholded
from priorseg.learned.data import augment
from priorseg.learned.data.crops import StructureCrop
from priorseg.learned.data.fingerprint import StructurePlan
from priorseg.learned.data.preprocessing import Channels
from priorseg.shape.align import align
from priorseg.shape.pose import pose
from priorseg.shape.prior import FittedPrior, MaskPrior, ShapePrior
from priorseg.shape.space import Fit, ShapeSpace

_ROUGH = Effort(162, 260_000, partial(ProbeTrees.fit, trees=240, depth=6))
_FINE = Effort(54, 180_000, partial(ProbeTrees.fit, trees=160, depth=6))
_ROUGH_BAND_RADII = 0.55
_FINE_BAND_UNITS = 3.5
_WHOLE_INSIDE_MM = 1e6  # a model file holds no infinity

FlawedPriors = Callable[[int, float, np.random.Generator], ShapePrior]
"""From a crop's number and a degree of flaw, 0 to about 1, to a prior."""


def train_structure(
    plan: StructurePlan, crops: Sequence[StructureCrop], located: Sequence[tuple[np.ndarray, Lattice]],
    random: np.random.Generator,
) -> StructureModel:  # fmt: skip
    """``located`` is the locator's probability in each crop's scan. It is used if there is no shape."""
    rough_crops = [crop.respaced(plan.rough.spacing) for crop in crops]
    shape, flawed = _shapes(plan, rough_crops, random) if plan.has_shape else (None, partial(_noisy, located))
    wide_mm = max(_ROUGH_BAND_RADII * plan.radius_mm, 4 * plan.rough.unit_mm)
    narrow_mm = max(_FINE_BAND_UNITS * plan.fine.unit_mm, 1.2 * plan.fine.spacing.max())

    def rough_patch(number: int, random: np.random.Generator, most_flaw: float = 1.3) -> TrainingPatch:
        prior = flawed(number % len(crops), random.uniform(0.1, most_flaw), random)
        return _augmented(rough_crops[number % len(crops)], prior, wide_mm + 3 * plan.rough.unit_mm, random)

    def fine_patch(number: int, random: np.random.Generator) -> TrainingPatch:
        scan, _, prior = rough_patch(number, random, most_flaw=0.6)
        logits, lattice = rough.predict(scan, prior)
        if (mask := blur(logits, 0.5) > 0).any():
            # The rough stage has seen this scan, and does worse on a new one.
            outline = MaskPrior(mask, lattice, prior.to_frame)
            prior = augment.DeformedPrior(outline, 0.4 * plan.rough.unit_mm, 8, random)
        return _augmented(crops[number % len(crops)], prior, narrow_mm + 3 * plan.fine.spacing.max(), random)

    def stage(band: Band, make_patch: MakePatch, effort: Effort) -> BandClassifier:
        features = band_features(band.scale, len(crops[0].values), plan.has_shape, random)
        effort = effort._replace(scans=max(effort.scans, len(crops)))
        return train_band(band, features, make_patch, effort, random)

    rough = stage(Band(plan.rough, wide_mm, _WHOLE_INSIDE_MM), rough_patch, _ROUGH)
    fine = stage(Band(plan.fine, narrow_mm, narrow_mm), fine_patch, _FINE)
    return StructureModel(plan.radius_mm, shape, rough, fine, plan.position)


def _augmented(
    crop: StructureCrop, prior: ShapePrior, margin_mm: float, random: np.random.Generator
) -> TrainingPatch:
    box = crop.lattice.box_over(prior.block[0] - margin_mm, prior.block[1] + margin_mm)
    soft_labels = crop.soft_labels[:, *box.slices]
    values = augment.appearance(crop.values[:, *box.slices], soft_labels, random)
    scan = Channels(list(values), crop.lattice.part(box), np.tile([0.0, 1.0], (len(values), 1)))
    return TrainingPatch(scan, soft_labels[0], prior)


def _shapes(
    plan: StructurePlan, crops: Sequence[StructureCrop], random: np.random.Generator
) -> tuple[ShapeSpace, FlawedPriors]:
    """The shape space, and priors that are other cases' shapes knocked out of pose."""
    frame, maps, poses = align([crop.target for crop in crops], True, random)
    shape, weights = ShapeSpace.learn(frame, maps)
    usual_jitter = pose(0.4 * shape.mean_target.moments[1], np.full(len(frame.shape), 0.13), 9.0)
    # With few cases, other shapes are scarce and deformations stand in for them.
    depth_mm = (0.03 + 0.1 / len(weights)) * plan.radius_mm

    def flawed(case: int, flaw: float, random: np.random.Generator) -> ShapePrior:
        others = np.delete(weights, case, axis=0) if len(weights) > 1 else weights
        mixed = random.dirichlet(np.full(len(others), 0.4)) @ others
        own = random.uniform(0, 0.6) * (1 - flaw)
        jitter = usual_jitter * flaw * np.clip(random.normal(size=poses.shape[1]), -2.5, 2.5)
        fit = Fit(own * weights[case] + (1 - own) * mixed, poses[case] + jitter)
        return augment.DeformedPrior(FittedPrior(shape, fit, plan.radius_mm), depth_mm, 5, random)

    return shape, flawed


def _noisy(
    located: Sequence[tuple[np.ndarray, Lattice]], case: int, flaw: float, random: np.random.Generator
) -> ShapePrior:
    """What the locator finds in a training scan, at a threshold that lets errors in."""
    probability, lattice = located[case]
    noise = np.exp(flaw * (random.normal(0.5, 1) + augment.smooth_noise(probability.shape, 10, random)))
    return thresholded(probability * noise, lattice)
