"""What must not matter to the result, for the default and the published variants alike."""

import numpy as np
import pytest

import priorseg as ps
from tests.phantoms import ball, box_around, dice, noisy

DISC = ball((64, 64), (30, 34), 14)
SCAN = np.rint(noisy(60 + 100.0 * DISC, 10))


@pytest.fixture(params=["auto", "cv", "cv-fcm", "cv-hmrf"])
def method(request):
    return request.param


@pytest.fixture(params=["box", "click"])
def prompt_for(request):
    def prompt_for(truth):
        if request.param == "box":
            return {"box": box_around(truth)}
        return {"points": [np.argwhere(truth).mean(axis=0).round()]}

    return prompt_for


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("centre", [(14, 14), (40, 45), (58, 30)])
def test_the_prompted_ball_is_one_whether_bright_or_dark(method, prompt_for, sign, centre):
    truth = ball((64, 100), centre, 11)
    result = ps.segment(
        noisy(sign * (1.0 * truth - ball((64, 100), (20, 80), 11))), **prompt_for(truth), method=method
    )
    assert dice(result.mask.array == 1, truth) > 0.97
    assert (result.converged, result.stop_reason) == (True, "converged")


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_an_axis_of_one_voxel_changes_nothing(method, prompt_for, axis):
    flat = ps.segment(SCAN, **prompt_for(DISC), method=method).mask.array
    stored = ps.segment(np.expand_dims(SCAN, axis), **prompt_for(np.expand_dims(DISC, axis)), method=method)
    assert np.array_equal(stored.mask.array, np.expand_dims(flat, axis))


@pytest.mark.parametrize("spacing", [(1, 1, 1), (0.7, 0.7, 5)])
@pytest.mark.parametrize("radius", [10, 20])
@pytest.mark.parametrize("noise", [0, 0.1])
def test_a_ball_has_its_volume_on_any_grid(method, prompt_for, spacing, radius, noise):
    shape = tuple(round(64 / step) for step in spacing)
    truth = ball(shape, np.divide(shape, 2) - 0.3, radius, spacing)
    result = ps.segment(ps.Image(noisy(truth, noise), spacing=spacing), **prompt_for(truth), method=method)
    assert result.structures[0].volume_ml == pytest.approx(truth.sum() * np.prod(spacing) / 1000, rel=0.05)


def with_metal(scan):
    scan = scan.copy()
    scan[28, 30] = 30000
    return scan


@pytest.mark.parametrize(
    "change",
    [
        np.uint8,
        np.int16,
        np.float64,
        np.asfortranarray,
        lambda x: x * 1000,
        lambda x: x * 1e-9,
        lambda x: x - 1024,
        with_metal,
    ],
)
def test_type_scale_and_metal_move_only_a_few_voxels(method, prompt_for, change):
    plain, changed = (
        ps.segment(scan, **prompt_for(DISC), method=method).mask.array for scan in (SCAN, change(SCAN))
    )
    assert dice(plain, DISC) > 0.98
    assert (plain != changed).sum() <= 4


@pytest.mark.parametrize("turn", [np.flipud, np.transpose])
def test_flips_and_axis_order_move_only_a_few_voxels(method, prompt_for, turn):
    plain = ps.segment(SCAN, **prompt_for(DISC), method=method).mask.array
    assert (
        turn(plain) != ps.segment(turn(SCAN), **prompt_for(turn(DISC)), method=method).mask.array
    ).sum() <= 4


def test_nan_and_infinity_are_left_out_and_counted(method, prompt_for):
    scan = SCAN.copy()
    scan[25, 30], scan[33, 38], scan[17, 21] = np.nan, np.inf, -np.inf
    result = ps.segment(scan, **prompt_for(DISC), method=method)
    assert result.ignored_voxels == 3
    assert not result.mask.array[~np.isfinite(scan)].any()
    assert dice(result, DISC) > 0.97


@pytest.mark.parametrize("padding", [0, -2000])
def test_padding_around_two_tissues_hides_neither(prompt_for, padding):
    scan, truth = np.pad(SCAN[10:50, 14:54], 60, constant_values=padding), np.pad(DISC[10:50, 14:54], 60)
    assert dice(ps.segment(scan, **prompt_for(truth)), truth) > 0.97


def test_one_iteration_does_not_converge(method, prompt_for):
    result = ps.segment(SCAN, **prompt_for(DISC), method=method, max_iterations=1)
    assert (result.converged, result.stop_reason) == (False, "iteration limit")
