import numpy as np
import pytest
import pywt
from scipy import ndimage

from priorseg.classifiers.fisher import fisher
from priorseg.features.wavelet import WaveletPacket, bands


@pytest.mark.parametrize("shape", [(32, 28), (24, 28, 32)])
def test_the_packet_transform_matches_pywavelets(shape):
    image, filters = np.random.default_rng(0).random(shape), np.array(pywt.Wavelet("db2").filter_bank[:2])
    inner = (slice(7, -7),) * len(shape)
    for level in 0, 1:
        (expected,) = pywt.swtn(image, "db2", level=1, start_level=level)
        for name, band in zip(sorted(expected), bands(image, filters, 2**level), strict=True):
            shifted = np.roll(
                expected[name], level, range(len(shape))
            )  # the two centre an even filter differently
            np.testing.assert_allclose(band[inner], shifted[inner], atol=1e-4)


def test_energies_are_local_mean_squares_and_tell_textures_apart():
    image = np.random.default_rng(0).normal(size=(60, 60)) * np.repeat([1, 3], 30)
    texture = WaveletPacket.learn([image])
    energies = np.array(list(texture.energies(image)))
    assert len(energies) == 8
    np.testing.assert_allclose(
        energies[0], ndimage.uniform_filter(next(bands(image, texture.filters, 1)) ** 2, 5), rtol=1e-3
    )
    calm, rough = energies[..., :26].reshape(8, -1).T, energies[..., 34:].reshape(8, -1).T
    line = fisher(calm, rough)
    assert (calm @ line[:-1] + line[-1] > 0).mean() > 0.95 > 0.1 > (rough @ line[:-1] + line[-1] > 0).mean()
