import numpy as np
import pytest

from priorseg.features.probes import Probes


@pytest.mark.parametrize("shape", [(7, 9), (5, 6, 7)])
def test_probes_match_a_voxel_by_voxel_twin(shape):
    random, ndim = np.random.default_rng(0), len(shape)
    maps, spacing = random.integers(0, 256, (3, *shape), np.uint8), random.uniform(1, 3, ndim)
    probes = Probes(
        random.integers(0, 3, 12),
        random.integers(-1, 3, 12),
        random.normal(0, 5, (12, ndim)),
        random.normal(0, 3, 12),
    )
    voxels, normals = random.integers(0, maps[0].size, 30), random.normal(size=(ndim, 30))
    for (probe, n), value in np.ndenumerate(probes.read(maps, spacing, voxels, normals)):
        here = np.unravel_index(voxels[n], shape)
        there = here + (probes.offsets_mm[probe] + probes.outward_mm[probe] * normals[:, n]) / spacing
        expected = int(
            maps[probes.maps[probe]][tuple(np.rint(there).clip(0, np.subtract(shape, 1)).astype(int))]
        )
        if probes.references[probe] >= 0:
            expected = np.clip(expected - int(maps[probes.references[probe]][here]) + 128, 0, 255)
        assert value == expected
