import numpy as np
import pytest
from scipy import ndimage

from priorseg.image.filters import Taps, blur, filter_axes, gradient, resize

random = np.random.default_rng(0)


@pytest.mark.parametrize("shape", [(9, 14), (7, 8, 11), (90, 70, 80)])
def test_the_kernel_is_a_matrix_product_along_each_axis(shape):
    array = expected = random.random(shape)
    filters = []
    for axis, length in enumerate(shape):
        outputs = length + 2 * (axis - 1)
        taps = Taps(random.integers(0, length - 2, outputs), random.random((outputs, 3), np.float32))
        matrix = np.zeros((outputs, length))
        for row, first, weights in zip(matrix, *taps, strict=True):
            row[first : first + 3] = weights
        expected = np.moveaxis(np.tensordot(matrix, expected, (1, axis)), 0, axis)
        filters.append(taps)
    np.testing.assert_allclose(filter_axes(array, filters), expected, rtol=1e-4)


def test_blur_matches_scipy_away_from_the_edge():
    array = random.random((30, 40))
    np.testing.assert_allclose(
        blur(array, (1, 2))[8:-8, 8:-8], ndimage.gaussian_filter(array, (1, 2))[8:-8, 8:-8], atol=4e-3
    )


def test_enlarging_is_linear_interpolation():
    array = random.random((5, 6, 4))
    expected = ndimage.zoom(array, (3, 2, 2.5), order=1, grid_mode=True, mode="nearest")
    np.testing.assert_allclose(resize(array, expected.shape), expected, atol=1e-5)


def test_halving_averages_pairs():
    array = random.random((8, 6))
    np.testing.assert_allclose(resize(array, (4, 3)), array.reshape(4, 2, 3, 2).mean((1, 3)), atol=1e-6)


@pytest.mark.parametrize(("shape", "sigma"), [((4, 9), 0), ((31, 3), 1.5), ((13, 10), 0.3)])
def test_resizing_keeps_constants_and_commutes_with_flips(shape, sigma):
    array = random.random((13, 10))
    np.testing.assert_allclose(resize(np.full((13, 10), 7), shape, sigma), 7, rtol=1e-5)
    np.testing.assert_allclose(
        resize(array[::-1], shape, sigma)[::-1], resize(array, shape, sigma), atol=1e-5
    )


def test_gradient_is_per_millimetre():
    rows, columns = np.indices((5, 6), np.float32)
    assert gradient(2 * rows + 3 * columns, np.array([2.0, 0.5]))[:, 2, 3].tolist() == [1, 6]
