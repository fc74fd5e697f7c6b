import numpy as np
import pytest

import priorseg as ps
from tests.phantoms import ball, dice, noisy

CORE, WHOLE = ball((80, 80), 40, 12), ball((80, 80), 40, 26)
SCAN = noisy(1.0 * WHOLE + 0.4 * CORE, 0.05)
BOX = (10, 10), (70, 70)


@pytest.mark.parametrize("method", ["cv-fcm", "cv-hmrf"])
@pytest.mark.parametrize(("chosen", "truth"), [([3], CORE), ([2, 3], WHOLE)])
def test_object_classes_choose_the_object(method, chosen, truth):
    result = ps.segment(SCAN, box=BOX, method=method, classes=3, object_classes=chosen, weight=0.2)
    assert dice(result, truth) > 0.98
    assert result.settings["object_classes"] == tuple(chosen)


def test_full_weight_is_plain_chan_vese():
    steered = ps.segment(SCAN, box=BOX, method="cv-fcm", classes=3, object_classes=[3], weight=1)
    assert np.array_equal(steered.mask, ps.segment(SCAN, box=BOX, method="cv").mask)


@pytest.mark.parametrize(
    ("name", "value", "sign"),
    [("area_weight", 0.5, -1), ("inside_weight", 4, -1), ("outside_weight", 4, 1), ("smoothness", 8, -1)],
)
def test_each_parameter_moves_a_soft_edge_the_documented_way(name, value, sign):
    hill = np.exp(-(((np.indices((80, 80)) - 40) / 18) ** 2).sum(axis=0))
    plain, changed = (
        ps.segment(hill, box=BOX, method="cv", **extra).structures[0].voxels for extra in ({}, {name: value})
    )
    assert sign * (changed - plain) > 20
