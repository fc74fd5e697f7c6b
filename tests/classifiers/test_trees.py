import numpy as np
import pytest
import pywt
from scipy import ndimage
from sklearn.ensemble import HistGradientBoostingClassifier

from priorseg.classifiers.trees import _DAMPING, Trees, _grow, boost
from priorseg.features.probes import Probes
from priorseg.features.wavelet import Texture, bands, fisher


def generator():
    return np.random.default_rng(0)


@pytest.mark.parametrize("shape", [(32, 28), (24, 28, 32)])
def test_the_packet_transform_matches_pywavelets(shape):
    image, filters = generator().random(shape), np.array(pywt.Wavelet("db2").filter_bank[:2])
    inner = (slice(7, -7),) * len(shape)
    for level in 0, 1:
        (expected,) = pywt.swtn(image, "db2", level=1, start_level=level)
        for name, band in zip(sorted(expected), bands(image, filters, 2**level), strict=True):
            shifted = np.roll(
                expected[name], level, range(len(shape))
            )  # the two centre an even filter differently
            np.testing.assert_allclose(band[inner], shifted[inner], atol=1e-4)


def test_energies_are_local_mean_squares_and_tell_textures_apart():
    image = generator().normal(size=(60, 60)) * np.repeat([1, 3], 30)
    texture = Texture.learn([image])
    energies = np.array(list(texture.energies(image)))
    assert len(energies) == 8
    np.testing.assert_allclose(
        energies[0], ndimage.uniform_filter(next(bands(image, texture.filters, 1)) ** 2, 5), rtol=1e-3
    )
    calm, rough = energies[..., :26].reshape(8, -1).T, energies[..., 34:].reshape(8, -1).T
    line = fisher(calm, rough)
    assert (calm @ line[:-1] + line[-1] > 0).mean() > 0.95 > 0.1 > (rough @ line[:-1] + line[-1] > 0).mean()


@pytest.mark.parametrize("shape", [(7, 9), (5, 6, 7)])
def test_probes_match_a_voxel_by_voxel_twin(shape):
    random, ndim = generator(), len(shape)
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
        if probes.baselines[probe] >= 0:
            expected = np.clip(expected - int(maps[probes.baselines[probe]][here]) + 128, 0, 255)
        assert value == expected


def test_descent_matches_walking_each_tree():
    random = generator()
    trees = Trees(
        random.integers(0, 5, (3, 15), np.uint16),
        random.integers(0, 256, (3, 15), np.uint8),
        random.random((3, 16), np.float32),
    )
    samples, expected = random.integers(0, 256, (5, 600), np.uint8), np.zeros(600)
    for tree, n in np.ndindex(3, 600):
        node = 0
        while node < 15:
            node = 2 * node + 1 + int(samples[trees.features[tree, node], n] > trees.thresholds[tree, node])
        expected[n] += trees.leaves[tree, node - 15]
    np.testing.assert_allclose(trees.log_odds(samples), expected, rtol=1e-5)


def test_growth_matches_trying_every_split():
    random = generator()
    samples, slopes = (
        random.integers(0, 12, (4, 300), np.uint8),
        (random.random((300, 2)) - (0.5, 0)).astype(np.float32),
    )
    features, thresholds, leaves = np.zeros(3, np.uint16), np.zeros(3, np.uint8), np.zeros(4, np.float32)
    _grow(samples, np.arange(300), np.arange(4), slopes, features, thresholds, leaves)

    def gain(rows):
        return slopes[rows, 0].sum() ** 2 / (slopes[rows, 1].sum() + _DAMPING)

    members = [np.ones(300, bool)]
    for node in range(3):
        splits = {
            (f, t): (members[node] & (samples[f] <= t), members[node] & (samples[f] > t))
            for f, t in np.ndindex(4, 12)
        }
        best = max(splits, key=lambda split: sum(map(gain, splits[split])))
        assert (features[node], thresholds[node]) == best
        members += splits[best]
    np.testing.assert_allclose(
        leaves,
        [slopes[rows, 0].sum() / (slopes[rows, 1].sum() + _DAMPING) for rows in members[3:]],
        rtol=1e-4,
    )


def test_boosting_is_as_accurate_as_scikit_learn():
    samples = generator().integers(0, 256, (10, 12000), np.uint8)
    truth = np.hypot(*(samples[:2] - 128.0)) + samples[2] / 4 < 130
    ours = (
        boost(samples[:, :8000].copy(), truth[:8000].astype(np.float32), 80, generator()).log_odds(samples)
        > 0
    )
    theirs = (
        HistGradientBoostingClassifier(random_state=0).fit(samples.T[:8000], truth[:8000]).predict(samples.T)
    )
    assert (ours == truth)[8000:].mean() > (theirs == truth)[8000:].mean() - 0.01
