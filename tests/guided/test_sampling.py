import numpy as np
import pytest

from priorseg.guided.sampling import sampled
from priorseg.image.box import Box


@pytest.mark.parametrize("length", [5, 16, 63, 100, 101, 102, 333])
def test_a_flipped_scan_gives_the_flipped_samples(length):
    array = np.random.default_rng(0).random((length, 9))
    plain, flipped = (sampled(each, Box.whole(array.shape), (16, 4)) for each in (array, array[::-1]))
    assert flipped[::-1] == pytest.approx(plain, abs=1e-5)


def test_a_step_stays_in_its_place_when_voxels_are_skipped():
    array = np.repeat(np.arange(1000) >= 400, 2).reshape(-1, 2)
    assert sampled(array, Box((200, 0), (1000, 2)), (16, 2)).sum(axis=0) == pytest.approx(
        [12, 12], abs=0.4
    )  # half a stride


def test_beyond_the_array_its_edges_repeat():
    assert sampled(np.array([[0, 0], [4, 4]]), Box((-2, 0), (3, 2)), (5, 2))[:, 0].tolist() == [0, 0, 0, 1, 1]
