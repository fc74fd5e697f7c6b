import numpy as np
import pytest

from priorseg.features.feature_set import FeatureBuilder
from priorseg.features.maps import KINDS, Map
from priorseg.features.patch import Patch, Scale
from priorseg.image.lattice import Lattice
from priorseg.shape.prior import MaskPrior
from tests.phantoms import ball

LATTICE = Lattice((41, 41), np.zeros(2), np.ones(2))
DISC = ball(LATTICE.shape, (20, 20), 10)


def patch(offset=0.0):
    values = (0.2 + offset + 0.4 * DISC[None]).astype(np.float32)
    return Patch(values, LATTICE, 1.0, [DISC.astype(np.float32)], MaskPrior(DISC, LATTICE), 6.0)


@pytest.mark.parametrize("kind", ["relative", "standardised", "locally_relative"])
def test_maps_against_the_core_ignore_the_scans_brightness(kind):
    dim, bright = (Map(kind, 0, 0.7).draw(patch(offset)) for offset in (0, 0.25))
    np.testing.assert_allclose(dim, bright, atol=0.5)
    assert dim[20, 20] == pytest.approx(128, abs=1)
    assert dim[0, 0] != pytest.approx(128, abs=50)


@pytest.mark.parametrize(
    ("kind", "sign"),
    [
        ("intensity", 1),
        ("probability", 1),
        ("log_likelihood_ratio", 1),
        ("geodesic", -1),
        ("signed_distance", -1),
    ],
)
def test_maps_tell_the_inside_from_the_outside(kind, sign):
    drawn = Map(kind).draw(patch())
    assert sign * (drawn[20, 20] - drawn[20, 36]) > 80


@pytest.mark.parametrize("kind", ["position", "centroid_offset"])
def test_positions_are_128_at_the_centre_and_rise_along_their_axis(kind):
    line = KINDS[kind](patch(), 1, 1.0).ravel()
    assert line[20] == pytest.approx(0.5, abs=1e-3)
    assert (np.diff(line) > 0).all()


def test_normals_point_outward():
    voxels = np.ravel_multi_index(([30, 20], [20, 10]), LATTICE.shape)
    np.testing.assert_allclose(patch().normals(voxels), [[1, 0], [0, -1]], atol=0.01)


def test_the_builder_shares_maps_and_steps_at_least_one_voxel():
    builder = FeatureBuilder(Scale(np.array([2.0, 5.0]), 2.0), np.random.default_rng(0))
    builder.here(Map("intensity"))
    builder.along_axes(Map("gradient"), 1.5, Map("intensity"))
    features = builder.build()
    assert features.maps == (Map("intensity"), Map("gradient"))
    assert features.probes.references.tolist() == [-1, 0, 0, 0, 0]
    assert features.probes.offsets_mm.tolist() == [[0, 0], [3, 0], [-3, 0], [0, 5], [0, -5]]
