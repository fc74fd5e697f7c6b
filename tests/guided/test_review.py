import numpy as np
import pytest

import priorseg as ps
from tests.phantoms import ball, box_around, noisy


@pytest.fixture(params=[(80, 80), (48, 48, 48)])
def disc(request):
    return ball(request.param, np.array(request.param) // 2, 12)


def verdict(clean, sigma=0.1, **prompt):
    (structure,) = ps.segment(noisy(1.0 * clean, sigma), **prompt).structures
    return f"{structure.status}: {structure.reason}"


def test_a_clear_object_is_ok_even_in_an_exact_box(disc):
    for prompt in (
        {"box": box_around(disc)},
        {"box": box_around(disc, 0)},
        {"points": [np.array(disc.shape) // 2]},
    ):
        assert verdict(disc, **prompt) == "ok: "


def test_an_object_that_its_box_cuts_off(disc):
    low, high = box_around(disc)
    high[0] -= 12
    assert verdict(disc, box=(low, high)).startswith("review: The object carries on beyond its box")


def test_a_box_with_nothing_in_it(disc):
    assert "too little contrast" in verdict(0 * disc, 1.0, box=box_around(disc))


def test_a_contour_that_leaks(disc):
    middle, places = np.array(disc.shape) // 2, np.indices(disc.shape)
    channel = (np.abs(places[1] - middle[1]) < 5) & (places[0] > middle[0])
    assert "leaked" in verdict(disc | channel, points=[middle], method="cv")


def test_the_soft_map_agrees_with_the_mask_and_widens_with_noise(disc):
    unsure = []
    for sigma in 0.05, 1.0:
        result = ps.segment(noisy(1.0 * disc, sigma), box=box_around(disc))
        chances = result.probability.array
        assert np.array_equal(chances > 0.5, result.mask.array > 0)
        unsure.append(np.mean(chances * (1 - chances)))
    assert 0 < unsure[0] < unsure[1]
