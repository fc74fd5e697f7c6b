"""Afifi et al.: the liver on slices, from one training patient and from nine, as Jaccard."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy import ndimage

import priorseg as ps
from benchmarks.stand_ins import Pair, Split
from benchmarks.tables import print_header, print_row
from benchmarks.tasks import folds, pairs
from priorseg.learned import wavelet_pso
from priorseg.shape.swarm import Best, Limits, Swarm

_LIVER = 5
LEVELS = 0.2, 0.35, 0.5, 0.65, 0.8  # of each liver's height
# On test slices, in the paper's Tables 3 and 4.
PUBLISHED = {
    "Chan-Vese": (0.75, 0.74),
    "Texture alone": (0.45, 0.48),
    "Genetic algorithm": (0.78, 0.79),
    "`wavelet-pso`": (0.88, 0.92),
    "The hybrid": (None, None),
}


class Genetic(Swarm):
    """The swarm's parameters and budget, spent on tournaments, uniform crossover and mutation."""

    def maximise(
        self, fitness: Callable[[np.ndarray], np.ndarray], limits: Limits,
        random: np.random.Generator, start: np.ndarray | None = None,
    ) -> Best:  # fmt: skip
        size = self.particles, len(limits.low)
        genes = random.uniform(limits.low, limits.high, size)
        for _ in range(self.iterations):
            scores = fitness(genes)
            best, rivals = genes[scores.argmax()], random.integers(len(genes), size=(2, 2, len(genes)))
            mothers, fathers = genes[np.where(scores[rivals[0]] > scores[rivals[1]], *rivals)]
            genes = np.where(random.random(size) < 0.5, mothers, fathers)
            genes += (random.random(size) < 0.1) * random.normal(0, (limits.high - limits.low) / 10, size)
            genes = np.vstack([best, genes[1:].clip(limits.low, limits.high)])
        return Best(best, float(scores.max()), True)


def slices(pair: Pair, levels: Iterable[float]) -> list[Pair]:
    scan, liver = pair[0], pair[1].array == _LIVER
    held, spacing = np.flatnonzero(liver.any(axis=(0, 1))), scan.grid.spacing[:2]
    numbers = (held[round(level * (len(held) - 1))] for level in levels)
    return [
        (ps.Image(scan.array[..., n], spacing=spacing), ps.Image(liver[..., n], spacing=spacing))
        for n in numbers
    ]


def by_texture(model: ps.Model, scan: ps.Image) -> np.ndarray:
    seen = model.preprocessing.apply([scan])
    return model.predictor.labelled(seen, seen.lattice)[0]


def jaccards(splits: Sequence[Split]) -> dict[str, list[float]]:
    found = defaultdict(list)
    for training, testing in splits:
        published, hybrid = ps.train(training, method="wavelet-pso"), ps.train(training)
        for scan, truth in testing:
            depth = ndimage.distance_transform_edt(truth.array)
            with patch.object(wavelet_pso, "Swarm", Genetic):
                evolved = ps.segment(scan, model=published).mask
            masks = (
                ps.segment(scan, init=depth > depth.max() / 2, method="cv").mask,
                by_texture(published, scan),
                evolved,
                ps.segment(scan, model=published).mask,
                ps.segment(scan, model=hybrid).mask,
            )
            for name, mask in zip(PUBLISHED, masks, strict=True):
                found[name].append(ps.evaluate(np.asarray(mask), truth.array)[1].jaccard)
    return found


def run(data: Path) -> None:
    patients = pairs(data / "btcv")
    one = [
        (
            slices(patients[0], np.linspace(0.15, 0.85, 34)),
            [each for pair in patients[1:] for each in slices(pair, LEVELS)],
        )
    ]
    # As in the paper, a level's model has three neighbouring slices from each of nine patients.
    nine = [
        (
            [each for pair in training for each in slices(pair, (level - 0.04, level, level + 0.04))],
            [each for pair in testing for each in slices(pair, [level])],
        )
        for training, testing in folds(patients)
        for level in LEVELS
    ]
    results = jaccards(one), jaccards(nine)
    print_header("Mean Jaccard (published)", "One training patient", "Nine, a model a level")
    for name, published in PUBLISHED.items():
        cells = zip((np.mean(each[name]) for each in results), published, strict=True)
        print_row(name, *(f"{ours:.3f}" + (f" ({theirs:.2f})" if theirs else "") for ours, theirs in cells))
    print_row(
        "The hybrid, median and worst",
        *("{:.2f}, {:.2f}".format(*np.quantile(each["The hybrid"], (0.5, 0))) for each in results),
    )
