"""The contract of every shape prior."""

import numpy as np
import pytest

from priorseg.image.distance import signed_distance
from priorseg.image.lattice import Lattice
from priorseg.learned.data.augment import DeformedPrior
from priorseg.shape.pose import pose
from priorseg.shape.prior import FittedPrior, MaskPrior
from priorseg.shape.space import Fit, ShapeSpace
from tests.phantoms import ball

# Each prior is a disc with a radius of 10 mm around (40, 30).
NEAR = Lattice((31, 31), np.array([24.5, 14.5]), np.ones(2))
DISC = ball(NEAR.shape, (15, 15), 10)


def fitted():
    frame = Lattice(NEAR.shape, np.full(2, -15.5), NEAR.spacing)
    shape, _ = ShapeSpace.learn(frame, signed_distance(DISC, frame.spacing)[None])
    return FittedPrior(shape, Fit(np.zeros(0), pose(np.array([40.0, 30.0]), 1)), 10.0)


def from_mask():
    return MaskPrior(DISC, NEAR)


def deformed():
    return DeformedPrior(from_mask(), 0.2, 5, np.random.default_rng(0))


@pytest.mark.parametrize("make", [fitted, from_mask, deformed])
def test_distances_are_signed_millimetres_on_any_lattice(make):
    prior = make()
    line = Lattice((20, 1), np.array([41.0, 29.0]), np.full(2, 2.0))
    np.testing.assert_allclose(prior.distances(line).ravel(), np.arange(-8, 32, 2), atol=2)  # a voxel
    assert np.array_equal(prior.distances(line), prior.distances(line))
    np.testing.assert_allclose(prior.block, [[30, 20], [50, 40]], atol=0.6)


def test_a_fitted_priors_frame_counts_in_radii():
    np.testing.assert_allclose((fitted().to_frame @ [50, 30, 1])[:2], [1, 0], atol=1e-9)
