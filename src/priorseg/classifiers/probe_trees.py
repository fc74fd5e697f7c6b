"""Maps, probes and trees together: from a view of a scan to each voxel's log odds."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from priorseg.classifiers.trees import Trees
from priorseg.features.maps import KINDS, Map, View
from priorseg.features.probes import Probes
from priorseg.parallel import map_ranges

_CHUNK = 4096  # voxels whose features are held at once


@dataclass(frozen=True)
class Features:
    """What is measured at a voxel, on a lattice of about ``spacing``."""

    spacing: np.ndarray
    unit_mm: float
    maps: tuple[Map, ...]
    probes: Probes

    def __post_init__(self) -> None:
        known = all(each.kind in KINDS and each.sigma >= 0 for each in self.maps)
        used = np.append(self.probes.maps, self.probes.baselines)
        if not (
            known
            and self.probes.maps.min() >= 0
            and -1 <= used.min() <= used.max() < len(self.maps)
            and (self.spacing > 0).all()
        ):
            raise ValueError("the features name maps that do not exist")


@dataclass(frozen=True)
class Classifier:
    """One set of trees for each structure that it decides."""

    features: Features
    trees: tuple[Trees, ...]

    def __post_init__(self) -> None:
        if any(trees.features.max() >= len(self.features.probes) for trees in self.trees):
            raise ValueError("the trees ask for features that do not exist")

    def log_odds(self, view: View, voxels: np.ndarray, normals: np.ndarray | None = None) -> np.ndarray:
        """A row a structure, and a column for each of the flat indices ``voxels``."""
        maps, odds = view.stack(self.features.maps), np.empty((len(self.trees), len(voxels)), np.float32)

        def decide(first: int, last: int) -> None:
            for number in range(first, last):
                chunk = slice(number * _CHUNK, (number + 1) * _CHUNK)
                samples = self.features.probes.read(
                    maps, view.lattice.spacing, voxels[chunk], None if normals is None else normals[:, chunk]
                )
                odds[:, chunk] = [trees.log_odds(samples) for trees in self.trees]

        map_ranges(decide, -(-len(voxels) // _CHUNK), odds.size * len(self.features.probes))
        return odds


class Plan:
    """Collects maps and the probes that read them. Lengths count in ``unit_mm``."""

    def __init__(self, spacing: np.ndarray, unit_mm: float, random: np.random.Generator) -> None:
        self._spacing, self._unit_mm, self._random = spacing, unit_mm, random
        self._maps: dict[Map, int] = {}
        self._probes: list[tuple[int, int, np.ndarray, float]] = []

    def here(self, *maps: Map) -> None:
        for each in maps:
            self._add(each, None, np.zeros(len(self._spacing)), 0.0)

    def outward(self, source: Map, lengths: tuple[float, ...], baseline: Map | None = None) -> None:
        """Read ``source`` at these distances along the guide's normal, both ways."""
        for length in *lengths, *np.negative(lengths):
            self._add(source, baseline, np.zeros(len(self._spacing)), length)

    def along_axes(self, source: Map, length: float, baseline: Map | None = None) -> None:
        for step in np.diag(np.maximum(length, self._spacing / self._unit_mm)):
            self._add(source, baseline, step, 0.0)
            self._add(source, baseline, -step, 0.0)

    def scattered(
        self, source: Map, count: int, near: float, far: float, baseline: Map | None = None
    ) -> None:
        for length in np.linspace(near, far, count):
            direction = self._random.normal(size=len(self._spacing))
            self._add(source, baseline, direction * length / np.linalg.norm(direction), 0.0)

    def features(self) -> Features:
        maps, baselines, offsets, outward = map(np.array, zip(*self._probes, strict=True))
        probes = Probes(maps, baselines, offsets * self._unit_mm, outward * self._unit_mm)
        return Features(self._spacing, self._unit_mm, tuple(self._maps), probes)

    def _add(self, source: Map, baseline: Map | None, offset: np.ndarray, outward: float) -> None:
        numbers = [
            -1 if each is None else self._maps.setdefault(each, len(self._maps))
            for each in (source, baseline)
        ]
        self._probes.append((numbers[0], numbers[1], offset, outward))


def chance(log_odds: np.ndarray) -> np.ndarray:
    return np.asarray(0.5 + 0.5 * np.tanh(log_odds / 2))
