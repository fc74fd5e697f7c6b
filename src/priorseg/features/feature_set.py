"""What is measured at a voxel: maps of a patch, and the probes that read them."""

from dataclasses import dataclass

import numpy as np

from priorseg.features.maps import KINDS, Map
from priorseg.features.patch import Patch, Scale
from priorseg.features.probes import Probes


@dataclass(frozen=True)
class FeatureSet:
    spacing: np.ndarray
    unit_mm: float
    maps: tuple[Map, ...]
    probes: Probes

    def __post_init__(self) -> None:
        known = all(each.kind in KINDS and each.sigma >= 0 for each in self.maps)
        used = np.append(self.probes.maps, self.probes.references)
        in_range = self.probes.maps.min() >= 0 and -1 <= used.min() <= used.max() < len(self.maps)
        if not (known and in_range and (self.spacing > 0).all()):
            raise ValueError("the features name maps that do not exist")

    def stack(self, patch: Patch) -> np.ndarray:
        """Every map of the patch, as bytes."""
        stack = np.empty((len(self.maps), *patch.lattice.shape), np.uint8)
        for row, each in zip(stack, self.maps, strict=True):
            row[...] = each.draw(patch)
        return stack


class FeatureBuilder:
    """Collects probes. Lengths count in the scale's unit, and a ``reference`` is subtracted at the voxel."""

    def __init__(self, scale: Scale, random: np.random.Generator) -> None:
        self._scale = scale
        self._random = random
        self._maps: dict[Map, int] = {}
        self._probes: list[tuple[int, int, np.ndarray, float]] = []

    def here(self, *maps: Map) -> None:
        for each in maps:
            self._add(each, None, np.zeros_like(self._scale.spacing))

    def outward(self, source: Map, lengths: tuple[float, ...], reference: Map | None = None) -> None:
        """Read ``source`` at these distances along the prior's normal, both ways."""
        for length in *lengths, *np.negative(lengths):
            self._add(source, reference, np.zeros_like(self._scale.spacing), length)

    def along_axes(self, source: Map, length: float, reference: Map | None = None) -> None:
        for step in np.diag(np.maximum(length, self._scale.spacing / self._scale.unit_mm)):
            self._add(source, reference, step)
            self._add(source, reference, -step)

    def scatter(self, source: Map, count: int, near: float, far: float, reference: Map | None = None) -> None:
        for length in np.linspace(near, far, count):
            direction = self._random.normal(size=len(self._scale.spacing))
            self._add(source, reference, direction * length / np.linalg.norm(direction))

    def build(self) -> FeatureSet:
        maps, references, offsets, outward = map(np.array, zip(*self._probes, strict=True))
        probes = Probes(maps, references, offsets * self._scale.unit_mm, outward * self._scale.unit_mm)
        return FeatureSet(*self._scale, tuple(self._maps), probes)

    def _add(self, source: Map, reference: Map | None, offset: np.ndarray, outward: float = 0.0) -> None:
        number = self._maps.setdefault(source, len(self._maps))
        subtracted = -1 if reference is None else self._maps.setdefault(reference, len(self._maps))
        self._probes.append((number, subtracted, offset, outward))
