import numpy as np
import pytest
from scipy.spatial.distance import pdist

import priorseg as ps
from priorseg.segmentation import measure


def test_the_diameter_is_the_longest_within_an_axial_slice_however_the_scan_is_stored():
    mask = np.random.default_rng(0).random((12, 9, 30)) < 0.1
    affine = np.diag([0.7, 1.1, 5, 1])
    expected = max(pdist(np.argwhere(mask[..., k]) * (0.7, 1.1)).max() for k in range(30))
    for order in (0, 1, 2), (2, 0, 1):
        stored = mask.transpose(order)
        structure = measure(1, "object", stored, ps.Grid(stored.shape, affine[:, [*order, 3]]))
        assert structure.diameter_mm == pytest.approx(expected, rel=1e-4)
        assert structure.volume_ml == pytest.approx(mask.sum() * 0.7 * 1.1 * 5 / 1000)
        assert structure.area_mm2 == pytest.approx(mask.sum((0, 1)).max() * 0.77)
