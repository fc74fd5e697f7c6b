import numpy as np
import pytest

from priorseg.learned.quality import distribution
from priorseg.learned.quality.confidence import Observation, assess
from priorseg.learned.quality.features import Baseline, ErrorSignals, QualityFeatures

ERRORS = ErrorSignals(*[0.05] * 7)
USUAL = QualityFeatures(ERRORS, 1.0, 1.0, 0.3, np.array([0.5]))
BASELINE = Baseline.of(1000.0, [(0.95, USUAL), (0.2, USUAL._replace(chirality=0.0)), (0.97, USUAL)])


def observed(volume=1.0, **changes):
    return Observation(USUAL._replace(**changes), BASELINE, volume, 5)


def test_a_result_like_the_median_training_scan_is_ok_at_nearly_its_dice():
    assert (BASELINE.dice, BASELINE.chirality) == (0.95, 0.3)
    assert assess(observed()) == (pytest.approx(0.943, abs=0.001), "ok", "")


@pytest.mark.parametrize(
    ("observation", "reason"),
    [
        (observed(errors=ERRORS._replace(shape_misfit=0.9)), "shape is unlike"),
        (observed(errors=ERRORS._replace(fine_change=0.5)), "rough and the fine"),
        (observed(volume=0.15), "much smaller"),
        (Observation(None, None, None, 5), "cannot judge"),
    ],
)
def test_the_costliest_departure_gives_the_reason(observation, reason):
    _, status, given = assess(observation)
    assert (status, reason in given) == ("review", True)


def test_a_poor_result_is_absent_unless_it_was_pointed_at_or_has_no_usual_size():
    poor = observed(volume=0.1, top_probability=0.1, scan_top_probability=0.1)
    assert assess(poor).status == "absent"
    assert assess(poor, prompted=True).status == "review"
    assert assess(poor._replace(volume=None)).status != "absent"


def test_a_suspect_scan_halves_the_confidence_and_is_never_ok():
    good = assess(observed())
    assert good.suspected("") == good
    assert good.suspected("Odd.") == (good.confidence / 2, "review", "Odd.")
    assert assess(observed(volume=0)).suspected("Odd.").status == "absent"


def test_a_mirror_is_suspected_from_lost_chirality_and_confirmed_by_a_better_result():
    good, poor = observed(), observed(chirality=0.0, errors=ERRORS._replace(shape_misfit=0.5))
    assert [distribution.may_be_mirrored(each) for each in (good, poor)] == [False, True]
    assert "mirrored" in distribution.better_mirrored([poor], [good])
    assert distribution.better_mirrored([poor], [poor]) == ""
