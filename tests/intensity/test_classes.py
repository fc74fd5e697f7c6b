import numpy as np
import pytest

import priorseg as ps
from priorseg.image.neighbours import neighbours
from priorseg.intensity.denoise import bilateral
from priorseg.intensity.fcm import fuzzy_centres, fuzzy_labels
from priorseg.intensity.histogram import class_moments, cleaned, histogram
from priorseg.intensity.hmrf import hmrf_em, icm_sweep
from priorseg.intensity.mixture import fit_mixture
from tests.phantoms import noisy

STRIPES = np.repeat([1, 2, 3], 12)[:, None] * np.ones(30, int)


def binned(values):
    return histogram(values, np.isfinite(values))


def fcm(values, classes):
    return binned(values).paint(fuzzy_labels(binned(values), classes))


def hmrf(values, classes):
    return hmrf_em(binned(values), np.ones(values.ndim), classes).labels


both = pytest.mark.parametrize("classify", [fcm, hmrf])


def test_fcm_on_the_histogram_matches_fcm_on_every_voxel():
    values = noisy(STRIPES, 0.3)
    centres = np.array([0.5, 2.2, 3.5])
    for _ in range(200):
        distances = np.abs(values.reshape(-1, 1) - centres)
        weights = (1 / ((distances[:, :, None] / distances[:, None, :]) ** 2).sum(axis=2)) ** 2
        centres = values.ravel() @ weights / weights.sum(axis=0)
    np.testing.assert_allclose(fuzzy_centres(binned(values), 3), centres, atol=0.005)


def test_em_recovers_a_mixture():
    random = np.random.default_rng(0)
    mixture = fit_mixture(binned(np.append(random.normal(10, 1, 30000), random.normal(18, 3, 10000))), 2)
    np.testing.assert_allclose(
        [mixture.means, mixture.spreads, mixture.shares], [[10, 18], [1, 3], [0.75, 0.25]], rtol=0.03
    )


@pytest.mark.parametrize(
    ("shape", "spacing"), [((6, 7), (1, 1)), ((4, 6, 5), (1, 1, 3)), ((5, 6, 1), (1, 2, 9))]
)
def test_icm_matches_a_voxel_by_voxel_twin(shape, spacing):
    random = np.random.default_rng(0)
    labels, bins = random.integers(0, 4, shape, np.uint8), random.integers(0, 8, shape, np.uint16)
    likelihoods, expected, weights = random.random((8, 3)), labels.copy(), np.zeros((8, 3))
    for voxel in sorted(np.ndindex(shape), key=lambda voxel: sum(voxel) % 2):
        if expected[voxel]:
            energy = -np.log(likelihoods[bins[voxel]])
            for other in np.ndindex(shape):
                if (steps := np.abs(np.subtract(voxel, other))).sum() == 1:
                    energy += 0.7 / (steps @ spacing) * (expected[other] != np.arange(1, 4))
            expected[voxel] = 1 + energy.argmin()
            weights[bins[voxel]] += np.exp(-energy) / np.exp(-energy).sum()
    before = labels.copy()
    changed, found = icm_sweep(labels, bins, likelihoods, neighbours(shape, spacing), 0.7)
    assert np.array_equal(labels, expected)
    assert changed == (before != expected).sum()
    np.testing.assert_allclose(found, weights, rtol=1e-5)


def test_the_field_mends_noise_that_fcm_cannot():
    values = noisy(STRIPES, 0.35)
    assert (hmrf(values, 3) == STRIPES).mean() > 0.97 > 0.92 > (fcm(values, 3) == STRIPES).mean()


@both
def test_classes_are_in_order_of_mean_for_twenty_seeds(classify):
    for seed in range(20):
        values = noisy(STRIPES, 0.4, seed)
        labels = classify(values, 4)
        assert np.all(np.diff([values[labels == label].mean() for label in range(1, 5)]) > 0)


@both
@pytest.mark.parametrize("padding", [0, -2000])
def test_a_small_block_in_padding_keeps_both_tissues(classify, padding):
    values = np.full((120, 120), padding, np.float32)
    values[50:74, 40:70] = noisy(100.0 * STRIPES[:24], 5)
    assert np.array_equal(classify(values, 3)[50:74, 40:70], STRIPES[:24] + 1)


@both
def test_a_narrow_peak_far_from_zero_fills_every_class(classify):
    assert np.array_equal(classify(30000 + noisy(STRIPES, 0.05), 3), STRIPES)


@both
def test_more_classes_than_values_is_named(classify):
    with pytest.raises(ps.InputError, match="only 3 distinct"):
        classify(STRIPES, 4)


def test_cleaning_fills_gaps_and_tames_metal():
    values = noisy(STRIPES, 0.01)
    values[3, 3], values[18, 9] = 1e6, np.nan
    clean = cleaned(values)
    assert clean[18, 9] == pytest.approx(clean[18, 10], abs=0.02)
    assert clean[30].mean() - clean[0].mean() > 0.6


def test_binning_painting_and_moments_match_numpy():
    values = noisy(STRIPES, 0.3)
    usable = values < 3.2
    result = histogram(values, usable, 32)
    assert np.array_equal(
        result.bins, np.where(usable, np.abs(values[..., None] - result.levels).argmin(axis=-1), 32)
    )
    assert np.array_equal(result.counts, np.bincount(result.bins[usable]))
    assert result.levels[[0, -1]] == pytest.approx([values.min(), values[usable].max()])
    assert np.array_equal(result.paint(np.arange(32), 32), result.bins)
    expected = [
        ((n == STRIPES).sum(), values[n == STRIPES].mean(), values[n == STRIPES].std()) for n in (1, 2, 3)
    ]
    np.testing.assert_allclose(class_moments(values, STRIPES.astype(np.uint8), 3), expected, rtol=1e-5)


@pytest.mark.parametrize("shape", [(6, 7), (4, 5, 3)])
def test_the_bilateral_filter_matches_a_voxel_by_voxel_twin(shape):
    random = np.random.default_rng(0)
    values, known, sigma = (
        random.normal(size=shape),
        random.random(shape) < 0.8,
        np.array([0.8, 1.0, 0.7])[: len(shape)],
    )
    smooth, voxels = bilateral(values, known, sigma, 1.5), np.argwhere(known)
    for voxel in voxels:
        near = voxels[np.abs(voxels - voxel).max(axis=1) <= 1]
        others = values[tuple(near.T)]
        weights = (
            np.exp(-0.5 * (((near - voxel) / sigma) ** 2).sum(axis=1))
            / (1 + ((others - values[tuple(voxel)]) / 1.5) ** 2) ** 2
        )
        assert smooth[tuple(voxel)] == pytest.approx(np.average(others, weights=weights), abs=1e-4)
