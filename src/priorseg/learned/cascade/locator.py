"""Step 1 of the hybrid: on a coarse lattice, the probability that each voxel belongs to each structure.

A first pass reads intensities near and far. A second also reads what the first found (auto-context), and so
learns where the structures lie relative to each other.
"""

from collections.abc import Sequence
from functools import partial
from itertools import cycle

import numpy as np

from priorseg.classifiers.probe_trees import ProbeTrees
from priorseg.classifiers.voxel import Batch, Effort, VoxelClassifier, sigmoid
from priorseg.features.feature_set import FeatureBuilder, FeatureSet
from priorseg.features.maps import Map
from priorseg.features.patch import Patch, Scale
from priorseg.image.lattice import Lattice
from priorseg.learned.data import augment
from priorseg.learned.data.crops import LowResCase
from priorseg.parallel import map_threads
from priorseg.progress import Progress, Step

_PASSES = (
    Effort(180, 70_000, partial(ProbeTrees.fit, trees=150, depth=5)),
    Effort(72, 70_000, partial(ProbeTrees.fit, trees=120, depth=5)),
)
_NEGLIGIBLE = 0.004  # the second pass skips voxels with a smaller probability around them


def locate(passes: Sequence[VoxelClassifier], values: np.ndarray, lattice: Lattice) -> np.ndarray:
    """A probability map for each structure."""
    probabilities = np.empty((0, *lattice.shape), np.float32)
    voxels = np.arange(values[0].size)
    for classifier in passes:
        patch = Patch(values, lattice, classifier.scale.unit_mm, list(probabilities))
        if len(probabilities):
            voxels = np.flatnonzero(patch.blur(probabilities.sum(axis=0), 1.5) > _NEGLIGIBLE)
        probabilities = np.zeros((len(classifier), *lattice.shape), np.float32)
        probabilities.reshape(len(classifier), -1)[:, voxels] = sigmoid(classifier.logits(patch, voxels))
        probabilities /= np.maximum(probabilities.sum(axis=0), 1)
    return probabilities


def train_locator(
    cases: Sequence[LowResCase], scale: Scale, random: np.random.Generator, progress: Progress
) -> tuple[VoxelClassifier, ...]:
    passes: list[VoxelClassifier] = []
    structures = len(cases[0].soft_labels)
    for effort in _PASSES:
        progress(Step("learning to locate", len(passes) / len(_PASSES)))
        features = _features(scale, len(cases[0].values), structures if passes else 0, random)
        scans = max(effort.scans, len(cases))
        draw = partial(_draw, passes, features, effort.voxels // scans)
        drawn = map_threads(draw, zip(cycle(cases), random.spawn(scans)))
        batches = [[each[number] for each in drawn if number in each] for number in range(structures)]
        passes.append(effort.fit(features, batches, random.spawn(structures)))
    return tuple(passes)


def _features(scale: Scale, channels: int, located: int, random: np.random.Generator) -> FeatureSet:
    """``located`` is the number of structures that an earlier pass has mapped."""
    builder = FeatureBuilder(scale, random)
    ndim = len(scale.spacing)
    builder.here(*(Map("position", axis) for axis in range(ndim)))
    for channel in range(channels):
        sharp, soft, wide = (Map("intensity", channel, sigma) for sigma in (0.0, 1.0, 2.5))
        texture = Map("roughness", channel, 1.0)
        builder.here(sharp, soft, wide, texture)
        builder.here(Map("gradient", channel, 0.0), Map("band_pass", channel, 1.0))
        builder.along_axes(sharp, 1, sharp)
        builder.scatter(sharp, 16 // channels, 1.5, 4, sharp)
        builder.scatter(soft, 24 // channels, 2, 9)
        builder.scatter(soft, 24 // channels, 2, 9, soft)
        builder.scatter(wide, 32 // channels, 6, 20)
        builder.scatter(texture, 16 // channels, 2, 10)
    for number in range(located):
        near, far = (Map("probability", number, sigma) for sigma in (1.0, 2.5))
        builder.here(near, far, *(Map("centroid_offset", number * ndim + axis, 2.5) for axis in range(ndim)))
        builder.along_axes(near, 3)
    return builder.build()


def _draw(
    passes: Sequence[VoxelClassifier], features: FeatureSet, count: int,
    job: tuple[LowResCase, np.random.Generator],
) -> dict[int, Batch]:  # fmt: skip
    """For each known structure, a batch of ``count`` voxels from one augmentation of a case."""
    case, random = job
    values, soft_labels, lattice, known = _augmented(case, random)
    probabilities = locate(passes, values, lattice)
    patch = Patch(values, lattice, features.unit_mm, list(probabilities))
    maps = features.stack(patch)
    for row, each in zip(maps, features.maps, strict=True):
        if each.kind in ("position", "centroid_offset"):  # fields of view differ, and a pass can be wrong
            row[...] = (row + random.normal(0, 60 if random.random() < 0.2 else 6)).clip(0, 255)
    probes = features.probes.transformed(augment.linear_map(values.ndim - 1, random))
    body = (values[0] > 0.05) + np.float32(0.1)
    batches = {}
    for number, label in enumerate(soft_labels):
        surroundings = np.sqrt(patch.blur(label, 2.5)) * (1 - label)
        pools = [(0.25, label), (0.25, surroundings), (0.35, body), (0.15, soft_labels.sum(axis=0))]
        if passes:  # the earlier false positives
            pools.append((0.4, np.sqrt(probabilities[number]) * (1 - label)))
        weights = np.sum([part * pool.ravel() / (pool.sum() + 1e-6) for part, pool in pools], axis=0)
        voxels = augment.draw_voxels(weights, count, random)
        if known[number]:
            batches[number] = probes.read(maps, lattice.spacing, voxels), label.ravel()[voxels]
    return batches


def _augmented(case: LowResCase, random: np.random.Generator) -> LowResCase:
    """A patient of another appearance and size, and often less of the scan along one axis."""
    low, high = case.lattice.low.copy(), case.lattice.high
    if random.random() < 0.5:
        # Fields of view vary most across the slices.
        axis = len(low) - 1 if random.random() < 0.6 else random.integers(len(low))
        extent = high[axis] - low[axis]
        low[axis] += extent * random.uniform(0, 0.35)
        high[axis] -= extent * random.uniform(0, 0.35)
    box = case.lattice.box_over(low, high)
    part = case.lattice.part(box)
    soft_labels = case.soft_labels[:, *box.slices]
    values = augment.appearance(case.values[:, *box.slices], soft_labels, random)
    stretch = np.exp(random.normal(0, 0.07) + random.normal(0, 0.06, len(low)))
    return LowResCase(values, soft_labels, Lattice(part.shape, part.low, part.spacing * stretch), case.known)
