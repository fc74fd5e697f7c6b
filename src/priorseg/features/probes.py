"""Features that read maps at offsets from a voxel."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from priorseg.parallel import kernel


@dataclass(frozen=True)
class Probes:
    """Feature ``n`` is map ``maps[n]`` at ``offsets_mm[n]`` plus ``outward_mm[n]`` along the voxel's normal.

    Where ``references[n]`` is not -1, that map's value at the voxel itself is subtracted, and 128 added.
    """

    maps: np.ndarray
    references: np.ndarray
    offsets_mm: np.ndarray
    outward_mm: np.ndarray

    def __post_init__(self) -> None:
        if not self.maps.shape == self.references.shape == self.offsets_mm.shape[:1] == self.outward_mm.shape:
            raise ValueError("the probes' arrays differ in length")

    def __len__(self) -> int:
        return len(self.maps)

    def transformed(self, matrix: np.ndarray) -> Probes:
        """Turning and stretching the probes does to the features what it would to do so to the scan."""
        return replace(self, offsets_mm=self.offsets_mm @ matrix.T)

    def read(
        self, maps: np.ndarray, spacing: np.ndarray, voxels: np.ndarray, normals: np.ndarray | None = None
    ) -> np.ndarray:
        """A row of bytes a feature, for the flat indices ``voxels`` of a stack of byte ``maps``.

        ``normals`` has a row an axis and a column a voxel. Beyond the maps' edge, the edge repeats.
        """
        shape, missing = maps.shape[1:], ((3 - len(spacing), 0), (0, 0))
        points = np.pad(np.array(np.unravel_index(voxels, shape), np.float32), missing)
        steps = np.zeros_like(points) if normals is None else np.pad(normals / spacing[:, None], missing)
        offsets = np.pad((self.offsets_mm / spacing).T, missing)
        return _read(
            maps.reshape(len(maps), -1), np.array((1, *shape)[-3:], np.int32),
            points, np.ascontiguousarray(steps, np.float32),
            self.maps.astype(np.int64), self.references.astype(np.int64),
            np.ascontiguousarray(offsets, np.float32),
            self.outward_mm.astype(np.float32), voxels.astype(np.uint32),
        )  # fmt: skip


@kernel
def _read(
    maps: np.ndarray, shape: np.ndarray, points: np.ndarray, steps: np.ndarray,
    sources: np.ndarray, references: np.ndarray, offsets: np.ndarray, outward: np.ndarray, voxels: np.ndarray,
) -> np.ndarray:  # fmt: skip
    count = len(voxels)
    features, index = np.empty((len(sources), count), np.uint8), np.empty(count, np.int32)
    for probe in range(len(sources)):
        for n in range(count):
            index[n] = 0
        for axis in range(3):
            shift, reach, length = offsets[axis, probe] + np.float32(0.5), outward[probe], shape[axis]
            for n in range(count):
                point = np.int32(points[axis, n] + shift + reach * steps[axis, n])
                index[n] = index[n] * length + min(max(point, np.int32(0)), np.int32(length - 1))
        source, reference, row = maps[sources[probe]], maps[references[probe]], features[probe]
        if references[probe] < 0:
            for n in range(count):
                row[n] = source[np.uint32(index[n])]
        else:
            for n in range(count):
                difference = np.int32(source[np.uint32(index[n])]) - np.int32(reference[voxels[n]])
                row[n] = min(max(difference + 128, 0), 255)
    return features
