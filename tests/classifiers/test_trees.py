import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from priorseg.classifiers.trees import _DAMPING, Trees, _grow, boost


def generator():
    return np.random.default_rng(0)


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
    np.testing.assert_allclose(trees.logits(samples), expected, rtol=1e-5)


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
        boost(samples[:, :8000].copy(), truth[:8000].astype(np.float32), 80, generator()).logits(samples) > 0
    )
    theirs = (
        HistGradientBoostingClassifier(random_state=0).fit(samples.T[:8000], truth[:8000]).predict(samples.T)
    )
    assert (ours == truth)[8000:].mean() > (theirs == truth)[8000:].mean() - 0.01
