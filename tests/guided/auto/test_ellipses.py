import numpy as np
import pytest

from priorseg.guided.auto import ellipses
from priorseg.guided.roi import Roi
from priorseg.image.box import Box
from tests.phantoms import ball, dice, noisy


def test_the_kernel_and_its_twin():
    quadrics, products = np.random.default_rng(0).normal(0, 0.4, (2, 9, 9)).astype(np.float32)
    slow = (4 * (0.9**2 - quadrics @ products) + 0.5).clip(0, 1)
    assert ellipses._inside(quadrics, products, 0.9) == pytest.approx(slow, abs=1e-5)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_disc_under_noise_as_strong_as_itself_is_found(sign):
    disc, box = ball((64, 64), (30, 33), 14), Box((12, 12), (52, 52))
    roi = Roi(noisy(sign * disc, 1.0), np.ones(2), box, 40, 0.0)
    assert dice(ellipses.expected_ellipse(roi) > 0.5, disc[box.slices]) > 0.85
