import numpy as np
import pytest

import priorseg as ps
from priorseg.learned.data import cases
from priorseg.learned.data.fingerprint import fingerprint
from priorseg.progress import silent
from tests.phantoms import ball


def fingerprint_of(centres, background):
    discs = [ball((100, 100), centre, 8) for centre in centres]
    pairs = [(ps.Image(background + 300.0 * disc, spacing=2), disc) for disc in discs]
    return fingerprint(
        *cases.gather([cases.Case("", "", *pair) for pair in pairs], None, False), None, silent
    )


def test_a_plan_holds_the_usual_size_and_position():
    (plan,) = fingerprint_of([(29, 59), (30, 60)], 0).plans
    assert (plan.has_shape, plan.cases, plan.size) == (True, (0, 1), 4 * plan.voxels)
    assert plan.radius_mm == pytest.approx(16, abs=0.3)
    np.testing.assert_allclose(plan.position, [[0.3, 0.6], [0.005, 0.005]])


def test_a_structure_that_turns_up_anywhere_has_no_shape():
    assert not fingerprint_of([(15, 15), (80, 30), (40, 85)], 0).plans[0].has_shape


def test_values_well_below_zero_are_taken_for_hounsfield_units():
    assert fingerprint_of([(50, 50)], -200).preprocessing.window.tolist() == [[-80, 100]]
    assert fingerprint_of([(50, 50)], 0).preprocessing.window is None
