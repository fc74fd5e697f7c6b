import subprocess
import sys

import numpy as np
import pytest

from priorseg.networks.encoding import CHANNELS, View, encode
from priorseg.networks.promptable import SIDES, Network, predict
from tests.phantoms import ball, dice, noisy


@pytest.fixture(params=[2, 3])
def twins(request):
    """A window with two like balls and no prompt yet, and the balls."""
    side, ndim = SIDES[Network(request.param, boxed=False)], request.param
    balls = [
        ball((side,) * ndim, np.array([place, 0.5, 0.5])[:ndim] * side, 0.17 * side) for place in (0.27, 0.73)
    ]
    nothing = np.zeros((side,) * ndim, bool)
    return View(noisy(balls[0] | balls[1]), nothing, nothing, nothing, nothing), balls


def click_in(mask):
    click = np.zeros_like(mask)
    click[tuple(np.argwhere(mask).mean(axis=0).astype(int))] = True
    return click


def predicted(view):
    return predict(Network(view.image.ndim, boxed=False), view)


@pytest.mark.parametrize("chosen", [0, 1])
def test_a_click_in_and_a_click_out_choose_between_twins(twins, chosen):
    view, balls = twins
    logits, expected = predicted(
        view._replace(inside=click_in(balls[chosen]), outside=click_in(balls[1 - chosen]))
    )
    assert dice(logits > 0, balls[chosen]) > 0.9
    assert expected > 0.7


@pytest.mark.parametrize("ndim", [2, 3])
def test_a_box_holds_what_does_not_reach_beyond_it(ndim):
    shape = Network(ndim, boxed=True).shape
    side, places = shape[0], np.indices(shape)
    box, target = (
        (np.abs(places + 0.5 - side / 2) < 0.4 * side).all(axis=0),
        ball(shape, side / 2, 0.3 * side),
    )
    nothing, wall = np.zeros(shape, bool), places[0] < 0.15 * side
    logits, _ = predict(Network(ndim, boxed=True), View(noisy(target | wall), nothing, nothing, box, nothing))
    assert dice(logits > 0, target) > 0.9


def test_it_expects_less_of_noise_than_of_an_object(twins):
    view, balls = twins
    view = view._replace(inside=click_in(balls[0]))
    assert predicted(view._replace(image=noisy(0 * view.image))).dice < predicted(view).dice - 0.1


def test_no_channel_depends_on_the_unit_of_intensity(twins):
    view, balls = twins
    view = view._replace(inside=click_in(balls[0]), outside=click_in(balls[1]))
    assert np.abs(encode(view._replace(image=view.image * 400 - 1000)) - encode(view)).max() < 1e-2


def test_a_constant_window_is_finite(twins):
    channels = encode(twins[0]._replace(image=0 * twins[0].image))
    assert (len(channels), np.isfinite(channels).all()) == (CHANNELS, True)


def test_the_weights_are_small():
    assert sum(network.path.stat().st_size for network in SIDES) < 8e6


def test_a_click_needs_no_pytorch():
    script = "import sys; sys.modules['torch'] = None; import numpy, priorseg as ps;"
    script += "ps.segment(numpy.eye(9), points=[(4, 4)])"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
