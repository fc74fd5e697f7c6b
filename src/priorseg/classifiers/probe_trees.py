"""The voxel classifier of the hybrid: boosted trees on probe features."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from priorseg.classifiers.trees import Trees, boost
from priorseg.classifiers.voxel import Batch
from priorseg.features.feature_set import FeatureSet
from priorseg.features.patch import Patch, Scale
from priorseg.parallel import map_ranges, map_threads

_CHUNK = 4096  # voxels whose features are held at once


@dataclass(frozen=True)
class ProbeTrees:
    """One set of trees for each structure."""

    features: FeatureSet
    trees: tuple[Trees, ...]

    def __post_init__(self) -> None:
        if any(trees.features.max() >= len(self.features.probes) for trees in self.trees):
            raise ValueError("the trees ask for features that do not exist")

    @classmethod
    def fit(
        cls, features: FeatureSet, batches: Sequence[Sequence[Batch]],
        generators: Sequence[np.random.Generator], *, trees: int, depth: int,
    ) -> "ProbeTrees":  # fmt: skip
        def fit_one(number: int) -> Trees:
            samples, labels = (np.concatenate(part, axis=-1) for part in zip(*batches[number], strict=True))
            return boost(samples, labels, trees, generators[number], depth)

        return cls(features, tuple(map_threads(fit_one, range(len(batches)))))

    @property
    def scale(self) -> Scale:
        return Scale(self.features.spacing, self.features.unit_mm)

    def __len__(self) -> int:
        return len(self.trees)

    def logits(self, patch: Patch, voxels: np.ndarray) -> np.ndarray:
        maps = self.features.stack(patch)
        normals = patch.normals(voxels)
        logits = np.empty((len(self), len(voxels)), np.float32)

        def classify(first: int, last: int) -> None:
            for number in range(first, last):
                chunk = slice(number * _CHUNK, (number + 1) * _CHUNK)
                outward = None if normals is None else normals[:, chunk]
                samples = self.features.probes.read(maps, patch.lattice.spacing, voxels[chunk], outward)
                logits[:, chunk] = [trees.logits(samples) for trees in self.trees]

        map_ranges(classify, -(-len(voxels) // _CHUNK), logits.size * len(self.features.probes))
        return logits
