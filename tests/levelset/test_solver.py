import numpy as np
import pytest

from priorseg.levelset.front import Front
from priorseg.levelset.solver import Costs, Stop, evolve, level_set
from tests.phantoms import ball, dice, noisy


def dense_descent(phi, cost, smoothness, spacing):
    """The solver's energy, lowered everywhere at once in small explicit steps."""
    phi = phi.astype(float)
    for _ in range(2500):
        padded = np.pad(phi, 1, mode="edge")
        inner = (slice(1, -1),) * phi.ndim
        shifts = [(axis, side) for axis in range(phi.ndim) for side in (1, -1)]
        steps = [(np.roll(padded, side, axis)[inner] - phi) / spacing[axis] for axis, side in shifts]
        conductance = smoothness / np.sqrt(0.02 + sum(step**2 for step in steps) / 2)
        beside = [np.roll(np.pad(conductance, 1, mode="edge"), side, axis)[inner] for axis, side in shifts]
        flow = sum(
            (conductance + other) / 2 * step / spacing[axis]
            for other, step, (axis, _) in zip(beside, steps, shifts, strict=True)
        )
        phi = np.clip(phi + 0.02 * (flow + cost), -1, 1)
    return phi


@pytest.mark.parametrize("spacing", [(1.0, 1.0), (1.0, 1.0, 2.5)])
def test_the_band_reaches_the_minimum_of_a_dense_descent(spacing):
    shape, centre, spacing = (26, 24, 10)[: len(spacing)], (13, 11, 5)[: len(spacing)], np.array(spacing)
    cost = noisy(level_set(ball(shape, centre, 8, spacing)), 0.7)
    start = level_set(ball(shape, centre, 5, spacing))
    contour = evolve(start, Costs(cost, 1.0), spacing, 100)
    assert contour.stop is Stop.CONVERGED
    assert dice(contour.mask, dense_descent(start, cost, 1.0, spacing) < 0) > 0.99


@pytest.mark.parametrize(("radius", "stop"), [(5, Stop.VANISHED), (12, Stop.CONVERGED)])
@pytest.mark.parametrize("step", [0.5, 1.0])
def test_a_disc_survives_only_if_its_area_pays_for_its_length_in_millimetres(radius, stop, step):
    size = round(48 / step)
    disc = ball((size, size), size / 2, radius, step)
    costs = Costs(np.where(disc, -0.5, 2), smoothness_mm=2.0)  # breaks even at a radius of 8 mm
    assert evolve(level_set(disc), costs, np.array([step, step]), 500).stop is stop


def test_the_histogram_follows_the_contour_and_only_a_band_is_touched():
    truth = ball((200, 200), 100, 30)
    phi, bins = (
        level_set(ball((200, 200), 100, 20)),
        np.random.default_rng(0).integers(0, 5, (200, 200), np.uint16),
    )
    inside = np.bincount(bins[phi < 0])
    front = Front(phi, np.ones_like(phi), np.zeros(phi.shape, bool), np.ones(2))
    for _ in range(10):
        front.advance(level_set(truth), bins, np.zeros(5, np.float32), inside, 6)
    assert dice(phi < 0, truth) > 0.99
    assert inside.tolist() == np.bincount(bins[phi < 0]).tolist()
    assert front.size < 6 * 2 * np.pi * 30


def test_infinite_costs_pin_and_a_far_object_is_not_reached():
    near, far = ball((40, 80), (20, 20), 10), ball((40, 80), (20, 60), 10)
    cost = level_set(near | far)
    cost[20, 24], cost[2, 2] = np.inf, -np.inf
    mask = evolve(level_set(ball((40, 80), (20, 18), 4)), Costs(cost, 0.5), np.ones(2), 100).mask
    assert (mask[20, 24], mask[2, 2], mask[far].any()) == (False, True, False)
    assert dice(mask, near) > 0.98
