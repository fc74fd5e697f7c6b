"""Step 1 of the hybrid: on a coarse lattice, the chance that each voxel belongs to each structure.

A first pass reads intensities near and far. A second also reads what the first found, and so learns where
the structures lie relative to each other.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import cycle

import numpy as np

from priorseg.classifiers.probe_trees import Classifier, Features, Plan, chance
from priorseg.classifiers.trees import Trees, boost
from priorseg.features.maps import Map, View
from priorseg.image.lattice import Lattice
from priorseg.learned.data import augment
from priorseg.parallel import map_threads
from priorseg.progress import Progress, Step

_VARIANTS = (180, 72)  # imagined scans that each pass learns from
_SAMPLES = 70_000  # for each structure
_TREES = (150, 120)
_NEGLIGIBLE = 0.004  # the second pass skips voxels with a smaller chance around them


@dataclass(frozen=True)
class Overview:
    """A whole training scan on the coarse lattice, with each structure's share of each voxel.

    ``known`` is False for a structure that nobody outlined in this scan, though it may be there.
    """

    values: np.ndarray
    shares: np.ndarray
    lattice: Lattice
    known: Sequence[bool]


def locate(passes: Sequence[Classifier], values: np.ndarray, lattice: Lattice) -> np.ndarray:
    """A map of chances for each structure."""
    chances = np.empty((0, *lattice.shape), np.float32)
    for classifier in passes:
        view = View(values, lattice, classifier.features.unit_mm, chances=list(chances))
        voxels = (
            np.flatnonzero(view.blur(chances.sum(axis=0), 1.5) > _NEGLIGIBLE)
            if len(chances)
            else np.arange(values[0].size)
        )
        chances = np.zeros((len(classifier.trees), *lattice.shape), np.float32)
        chances.reshape(len(chances), -1)[:, voxels] = chance(classifier.log_odds(view, voxels))
        chances /= np.maximum(chances.sum(axis=0), 1)
    return chances


def learn_to_locate(
    overviews: Sequence[Overview],
    spacing: np.ndarray,
    unit_mm: float,
    random: np.random.Generator,
    progress: Progress,
) -> tuple[Classifier, ...]:
    passes: list[Classifier] = []
    channels, structures = len(overviews[0].values), len(overviews[0].shares)
    for variants, trees in zip(_VARIANTS, _TREES, strict=True):
        progress(Step("learning to locate", len(passes) / len(_VARIANTS)))
        features = _features(
            Plan(spacing, unit_mm, random), len(spacing), channels, structures if passes else 0
        )
        passes.append(_learn_pass(overviews, passes, features, max(variants, len(overviews)), trees, random))
    return tuple(passes)


def _learn_pass(
    overviews: Sequence[Overview], earlier: Sequence[Classifier], features: Features,
    variants: int, trees: int, random: np.random.Generator,
) -> Classifier:  # fmt: skip
    draw = partial(_draw, earlier, features, _SAMPLES // variants)
    drawn = map_threads(lambda job: draw(*job), zip(cycle(overviews), random.spawn(variants)))

    def learn(job: tuple[int, np.random.Generator]) -> Trees:
        taught = (
            variant[job[0]] for variant, overview in zip(drawn, cycle(overviews)) if overview.known[job[0]]
        )
        parts = zip(*taught, strict=True)
        samples, truth = (np.concatenate(part, axis=-1) for part in parts)
        return boost(samples, truth, trees, job[1], depth=5)

    return Classifier(features, tuple(map_threads(learn, enumerate(random.spawn(len(drawn[0]))))))


def _features(plan: Plan, ndim: int, channels: int, found: int) -> Features:
    plan.here(*(Map("position", axis) for axis in range(ndim)))
    for channel in range(channels):
        sharp, soft, wide = (Map("intensity", channel, sigma) for sigma in (0.0, 1.0, 2.5))
        rough = Map("roughness", channel, 1.0)
        plan.here(sharp, soft, wide, rough, Map("gradient", channel, 0.0), Map("band_pass", channel, 1.0))
        plan.along_axes(sharp, 1, sharp)
        plan.scattered(sharp, 16 // channels, 1.5, 4, sharp)
        plan.scattered(soft, 24 // channels, 2, 9)
        plan.scattered(soft, 24 // channels, 2, 9, soft)
        plan.scattered(wide, 32 // channels, 6, 20)
        plan.scattered(rough, 16 // channels, 2, 10)
    for structure in range(found):
        near, far = Map("probability", structure, 1.0), Map("probability", structure, 2.5)
        plan.here(near, far, *(Map("centroid_offset", structure * ndim + axis, 2.5) for axis in range(ndim)))
        plan.along_axes(near, 3)
    return plan.features()


def _draw(
    passes: Sequence[Classifier],
    features: Features,
    count: int,
    overview: Overview,
    random: np.random.Generator,
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each structure's features and truth at ``count`` voxels of one imagined scan."""
    values, shares, lattice = _cropped(overview, random)
    values = augment.appearance(values, shares, random)
    # A stretched lattice is a larger or a smaller patient.
    lattice = Lattice(
        lattice.shape,
        lattice.low,
        lattice.spacing * np.exp(random.normal(0, 0.07) + random.normal(0, 0.06, values.ndim - 1)),
    )
    chances = locate(passes, values, lattice)
    view = View(values, lattice, features.unit_mm, chances=list(chances))
    maps = view.stack(features.maps)
    for row, each in zip(maps, features.maps, strict=True):
        if each.kind in (
            "position",
            "centroid_offset",
        ):  # fields of view differ, and the first pass can be wrong
            row[...] = (row + random.normal(0, 60 if random.random() < 0.2 else 6)).clip(0, 255)
    probes = features.probes.transformed(augment.stance(values.ndim - 1, random))
    body = (values[0] > 0.05) + np.float32(0.1)
    drawn = []
    for number, share in enumerate(shares):
        pools = [
            (0.25, share),
            (0.25, np.sqrt(view.blur(share, 2.5)) * (1 - share)),
            (0.35, body),
            (0.15, shares.sum(axis=0)),
        ]
        if passes:
            pools.append((0.4, np.sqrt(chances[number]) * (1 - share)))
        mixed = np.sum([part * pool.ravel() / (pool.sum() + 1e-6) for part, pool in pools], axis=0)
        voxels = augment.draw_voxels(mixed, count, random)
        drawn.append((probes.read(maps, lattice.spacing, voxels), share.ravel()[voxels]))
    return drawn


def _cropped(overview: Overview, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray, Lattice]:
    """Often the whole scan; otherwise less of it along one axis, as another protocol would cover."""
    lattice = overview.lattice
    low, high = lattice.low.copy(), lattice.high
    if random.random() < 0.5:
        # Stacks vary most across their slices.
        axis = lattice.spacing.size - 1 if random.random() < 0.6 else random.integers(len(low))
        extent = high[axis] - low[axis]
        low[axis], high[axis] = (
            low[axis] + extent * random.uniform(0, 0.35),
            high[axis] - extent * random.uniform(0, 0.35),
        )
    box = lattice.box_over(low, high)
    return overview.values[:, *box.slices], overview.shares[:, *box.slices], lattice.part(box)
