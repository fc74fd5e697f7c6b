"""The contract of every voxel classifier."""

import numpy as np
import pytest

from priorseg.classifiers.fisher import WaveletFisher, energies, fisher
from priorseg.classifiers.probe_trees import ProbeTrees
from priorseg.features.feature_set import FeatureBuilder
from priorseg.features.maps import Map
from priorseg.features.patch import Patch, Scale
from priorseg.features.wavelet import WaveletPacket
from priorseg.image.lattice import Lattice
from tests.phantoms import ball, dice, noisy

LATTICE = Lattice((48, 48), np.zeros(2), np.ones(2))


def example(centre):
    """A patch, and the masks of a disc and of the rest."""
    disc = ball(LATTICE.shape, centre, 14)
    return Patch(noisy(0.2 + 0.5 * disc[None], 0.02), LATTICE, 1.0), [disc.ravel(), ~disc.ravel()]


def probe_trees(patch, masks):
    random = np.random.default_rng(0)
    builder = FeatureBuilder(Scale(LATTICE.spacing, 1.0), random)
    builder.here(Map("intensity"))
    features = builder.build()
    samples = features.probes.read(features.stack(patch), LATTICE.spacing, np.arange(masks[0].size))
    batches = [[(samples, mask.astype(np.float32))] for mask in masks]
    return ProbeTrees.fit(features, batches, random.spawn(2), trees=5, depth=2)


def wavelet_fisher(patch, masks):
    packets = (WaveletPacket.learn(patch.values),)
    rows = energies(packets, patch.values).T
    return WaveletFisher(LATTICE.spacing, packets, tuple(fisher(rows[mask], rows[~mask]) for mask in masks))


@pytest.mark.parametrize("fit", [probe_trees, wavelet_fisher])
def test_logits_have_a_row_a_structure_and_a_column_a_voxel(fit):
    classifier = fit(*example((20, 20)))
    patch, masks = example((28, 25))
    logits = classifier.logits(patch, np.arange(masks[0].size))
    assert len(classifier) == len(logits) == 2
    assert min(map(dice, logits, masks)) > 0.9
    assert np.array_equal(classifier.logits(patch, np.array([5, 1400])), logits[:, [5, 1400]])
    assert (classifier.scale.spacing.tolist(), classifier.scale.unit_mm) == ([1, 1], 1)
