"""What every voxel classifier offers."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from priorseg.features.feature_set import FeatureSet
from priorseg.features.patch import Patch, Scale


class VoxelClassifier(Protocol):
    @property
    def scale(self) -> Scale:
        """That of the patches which it expects."""

    def __len__(self) -> int:
        """The number of structures that it classifies."""

    def logits(self, patch: Patch, voxels: np.ndarray) -> np.ndarray:
        """A row a structure, and a column for each of the flat indices ``voxels``."""


Batch = tuple[np.ndarray, np.ndarray]
"""Features, a row each with a column a voxel, and those voxels' soft labels."""


class Effort(NamedTuple):
    """From how many augmented ``scans`` and ``voxels`` a structure a classifier is fitted, and by what.

    ``fit`` takes the features, and a list of batches and a generator for each structure.
    """

    scans: int
    voxels: int
    fit: Callable[[FeatureSet, Sequence[Sequence[Batch]], Sequence[np.random.Generator]], VoxelClassifier]


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.asarray(0.5 + 0.5 * np.tanh(logits / 2))
