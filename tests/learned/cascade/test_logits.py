import numpy as np
import pytest

from priorseg.features.patch import Scale
from priorseg.image.lattice import Lattice
from priorseg.learned.cascade.band import BandClassifier
from priorseg.learned.cascade.logits import CERTAIN, PRUNED, LogitMap
from priorseg.learned.data.preprocessing import Channels
from priorseg.shape.prior import MaskPrior
from tests.phantoms import ball

LATTICE = Lattice((40, 40), np.zeros(2), np.ones(2))
DISC = ball(LATTICE.shape, (20, 20), 10)


@pytest.mark.parametrize(("shift", "expected"), [(0, 1), (20, 0.5), (40, 0)])
def test_dice_is_measured_in_millimetres_across_lattices(shift, expected):
    fine = LogitMap(np.ones(LATTICE.shape, np.float32), LATTICE)
    coarse = LogitMap(
        np.ones((10, 10), np.float32), Lattice((10, 10), np.array([shift, 0.0]), np.full(2, 4.0))
    )
    assert fine.dice(coarse) == coarse.dice(fine) == expected


def test_pruning_drops_only_pieces_apart_from_the_prior():
    island = ball(LATTICE.shape, (3, 3), 2)
    logits = np.where(DISC | island, np.float32(2), np.float32(-1))
    pruned = LogitMap(logits, LATTICE).pruned(MaskPrior(DISC, LATTICE))
    assert np.array_equal(pruned.logits, np.where(island, PRUNED, logits))


def test_any_voxel_classifier_decides_the_band_and_the_prior_the_rest():
    class Brightness:
        scale = Scale(LATTICE.spacing, 1.0)

        def logits(self, patch, voxels):
            return patch.values.reshape(1, -1)[:, voxels]

    scan = Channels([np.ones(LATTICE.shape)], LATTICE, np.array([[0, 4]]))
    prior = MaskPrior(DISC, LATTICE)
    logits, lattice = BandClassifier(Brightness(), 3.0, 2.0).predict(scan, prior)
    distances = prior.distances(lattice)
    assert np.array_equal(logits, np.select([distances >= 3, distances <= -2], [-CERTAIN, CERTAIN], 0.25))
