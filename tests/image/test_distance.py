import numpy as np
import pytest
from scipy import ndimage

from priorseg.image.distance import distance_to, geodesic_distance, signed_distance


@pytest.mark.parametrize("spacing", [(1, 2.5), (0.7, 0.7, 5)])
@pytest.mark.parametrize("density", [0.02, 0.5])
def test_distance_matches_scipy(spacing, density):
    mask = np.random.default_rng(0).random((17, 12, 9)[: len(spacing)]) < density
    np.testing.assert_allclose(
        distance_to(mask.T.copy().T, spacing), ndimage.distance_transform_edt(~mask, spacing), atol=1e-4
    )


def test_signed_distance_crosses_zero_between_voxels():
    assert signed_distance(np.array([[1, 1, 0, 0]], bool), (2, 2)).tolist() == [[-3, -1, 1, 3]]


def test_geodesic_distance_matches_relaxation_to_the_end():
    random = np.random.default_rng(0)
    heights, toll, spacing = random.random((6, 7)), 1 + random.random((6, 7)), (1.0, 2.0)
    sources = np.zeros((6, 7), bool)
    sources[2, 3] = True
    expected = np.where(sources, 0, np.inf)
    for _ in range(sources.size):
        for here in np.ndindex(sources.shape):
            for there in np.ndindex(sources.shape):
                if (steps := np.abs(np.subtract(here, there))).sum() == 1:
                    price = abs(heights[here] - heights[there]) + toll[here] * (steps @ spacing)
                    expected[here] = min(expected[here], expected[there] + price)
    np.testing.assert_allclose(geodesic_distance(sources, heights, toll, spacing), expected, rtol=1e-5)
