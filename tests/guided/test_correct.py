import numpy as np
import pytest

import priorseg as ps
from tests.phantoms import ball, dice, noisy


@pytest.fixture(params=[(90, 70), (90, 70, 1), (64, 50, 50)])
def parts(request):
    """A ball, and a smaller one of the same brightness that touches it."""
    shape = request.param
    centre = np.array([22, 25, shape[-1] // 2])[: len(shape)]
    return (
        ball(shape, centre, 17),
        ball(shape, neighbour := centre + 24 * np.eye(len(shape), dtype=int)[0], 8),
        centre,
        neighbour,
    )


def test_a_click_fills_a_bite_and_changes_nothing_else(parts):
    whole, _, centre, _ = parts
    bitten, click = (
        whole & (np.indices(whole.shape)[1] < centre[1] + 10),
        centre + 13 * np.eye(whole.ndim, dtype=int)[1],
    )
    mended = ps.correct(noisy(1.0 * whole), bitten, points=[click]).mask.array > 0
    assert mended[bitten].all()
    assert dice(mended & ~bitten, whole & ~bitten) > 0.85


def test_a_click_removes_a_leak_at_its_neck(parts):
    whole, leak, _, click = parts
    mended = ps.correct(noisy(1.0 * (whole | leak)), whole | leak, exclude=[click]).mask.array > 0
    assert (dice(mended, whole) > 0.98, mended[~(whole | leak)].any()) == (True, False)


SHAPE = (80, 150)
LEFT, MIDDLE, RIGHT = (ball(SHAPE, (40, column), 17) for column in (25, 75, 125))
SCAN = noisy(LEFT | MIDDLE | RIGHT)
BITTEN = MIDDLE & (np.indices(SHAPE)[0] < 45)


def test_a_click_may_add_far_more_than_the_mask_holds():
    whole = ball((150, 150), 75, 55)
    mended = ps.correct(noisy(whole), ball((150, 150), (50, 60), 5), points=[(50, 60), (85, 80)])
    assert dice(mended, whole) > 0.97


def test_a_click_may_take_away_most_of_the_mask():
    lesion, host = ball((150, 150), (60, 60), 14), ball((150, 150), 75, 60)
    mended = ps.correct(noisy(1.0 * host + lesion), host, points=[(60, 60)], exclude=[(100, 95)])
    assert dice(mended, lesion) > 0.95


def test_what_was_painted_elsewhere_stays():
    painted = BITTEN | np.roll(RIGHT, 5, axis=0)
    painted[15:26, 73:77] = True
    mended = ps.correct(SCAN, painted, points=[(51, 75)]).mask.array > 0
    assert not ((mended != painted) & ~ball(SHAPE, (40, 75), 19)).any()
    assert dice(mended & ~painted, MIDDLE & ~BITTEN) > 0.9


def test_marks_that_the_mask_obeys_change_nothing():
    assert np.array_equal(ps.correct(SCAN, BITTEN, points=[(35, 75)], exclude=[(5, 5)]).mask, BITTEN)


def test_on_an_empty_mask_it_is_segment():
    marks = {"points": [(40, 25), (40, 125)], "exclude": [(40, 50)]}
    assert np.array_equal(ps.correct(SCAN, np.zeros(SHAPE), **marks).mask, ps.segment(SCAN, **marks).mask)


def test_a_click_takes_away_a_stray_piece_or_the_last():
    assert np.array_equal(ps.correct(SCAN, LEFT | RIGHT, exclude=[(40, 125)]).mask, LEFT)
    assert ps.correct(SCAN, RIGHT, exclude=[(40, 125)]).structures[0].voxels == 0


LABELS = ps.Image(3 * LEFT + 1001 * BITTEN, names={3: "left", 1001: "middle"})


@pytest.mark.parametrize("label", [1001, "Middle"])
def test_one_structure_among_several(label):
    result = ps.correct(SCAN, LABELS, points=[(51, 75)], label=label)
    assert np.array_equal(result.mask.array == 3, LEFT)
    assert dice(result.mask.array == 1001, MIDDLE) > 0.98
    assert [(each.label, each.name) for each in result.structures] == list(result.mask.names.items())
    assert np.array_equal(result.probability.array > 0.5, result.mask.array > 0)


def test_a_new_value_starts_a_structure_and_a_lone_one_keeps_its_value():
    assert dice(ps.correct(SCAN, LABELS, points=[(40, 125)], label=7).mask.array == 7, RIGHT) > 0.98
    assert np.unique(ps.correct(SCAN, 5 * BITTEN, points=[(51, 75)]).mask).tolist() == [0, 5]


def test_another_structure_yields_only_to_a_mark_on_it():
    labels = BITTEN + 2 * (MIDDLE & (np.indices(SHAPE)[0] > 52))
    assert np.array_equal(ps.correct(SCAN, labels, points=[(48, 75)], label=1).mask.array == 2, labels == 2)
    assert dice(ps.correct(SCAN, labels, points=[(54, 75)], label=1).mask.array == 1, MIDDLE) > 0.98


@pytest.mark.parametrize(
    ("label", "cause"), [(None, r"several structures: 3 \(left\)"), ("rib", "no structure"), (0, "label")]
)
def test_an_unclear_structure_is_refused(label, cause):
    with pytest.raises(ps.InputError, match=cause):
        ps.correct(SCAN, LABELS, points=[(51, 75)], label=label)


def test_a_click_in_the_middle_takes_away_only_a_core_that_looks_different():
    core = ball(SHAPE, (40, 75), 10)
    mended = ps.correct(noisy(MIDDLE - 0.6 * core, 0.05), MIDDLE, exclude=[(40, 75)])
    assert dice(mended, MIDDLE & ~core) > 0.95
