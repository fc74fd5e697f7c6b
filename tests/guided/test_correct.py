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
