import numpy as np
import pytest

import priorseg as ps
from tests.phantoms import ball, box_around, dice, noisy

SHAPE = (90, 120)
LEFT, RIGHT = ball(SHAPE, (45, 28), 16), ball(SHAPE, (40, 88), 11)
SCAN = noisy(LEFT | RIGHT)


def test_boxes_become_labels_with_their_sizes():
    result = ps.segment(ps.Image(SCAN, spacing=(0.5, 0.5)), box=[box_around(RIGHT), box_around(LEFT)])
    assert min(dice(result.mask.array == 1, RIGHT), dice(result.mask.array == 2, LEFT)) > 0.98
    assert [each.diameter_mm for each in result.structures] == pytest.approx([11, 16], abs=0.6)


@pytest.mark.parametrize("method", ["auto", "cv", "cv-fcm"])
def test_the_result_stays_in_its_box(method):
    mask = ps.segment(SCAN, box=((25, 8), (65, 34)), method=method).mask.array
    assert not mask[:, 34:].any()
    assert dice(mask[:, :34], LEFT[:, :34]) > 0.92


@pytest.mark.parametrize("margin", [0, 8, 16])
def test_tight_and_loose_boxes_agree(margin):
    assert dice(ps.segment(SCAN, box=box_around(LEFT, margin)), LEFT) > 0.98


def test_a_box_on_one_slice_segments_that_slice():
    truth = ball((50, 50, 30), (25, 25, 15), 12)
    mask = ps.segment(noisy(truth), box=((10, 10, 17), (40, 40, 18))).mask.array
    assert mask.sum() == mask[..., 17].sum()
    assert dice(mask[..., 17], truth[..., 17]) > 0.98


ROWS, COLUMNS = np.indices((140, 140)) - 70
SQUARE = np.maximum(abs(ROWS), abs(COLUMNS)) < 30
SHAPES = {
    "square": (SQUARE, (60, 60)),
    "L": (SQUARE & ((ROWS < -5) | (COLUMNS < -5)), (52, 80)),
    "ring": (abs(np.hypot(ROWS, COLUMNS) - 25) < 8, (70, 45)),
    "bar": ((abs(ROWS) < 7) & (abs(COLUMNS) < 55), (70, 40)),
    "large": (np.hypot(ROWS, COLUMNS) < 60, (60, 80)),
    "small": (np.hypot(ROWS, COLUMNS) < 4, (70, 71)),
}


@pytest.mark.parametrize("name", SHAPES)
@pytest.mark.parametrize("noise", [0, 0.1])
def test_a_clear_object_is_followed_whatever_its_shape(name, noise):
    truth, click = SHAPES[name]
    assert dice(ps.segment(noisy(truth, noise), box=box_around(truth, 2)), truth) > 0.97
    assert dice(ps.segment(noisy(truth, noise), points=[click]), truth) > 0.97


def test_each_click_adds_its_object():
    assert dice(ps.segment(SCAN, points=[(45, 28), (40, 88)]), LEFT | RIGHT) > 0.98


def test_a_click_chooses_among_the_objects_in_a_box():
    assert dice(ps.segment(SCAN, box=((20, 5), (70, 110)), points=[(40, 88)]), RIGHT) > 0.98


@pytest.mark.parametrize("prompt", [{"points": [(45, 40)]}, {"box": ((25, 20), (65, 86))}])
def test_an_excluding_click_takes_away_a_touching_twin(prompt):
    wanted, twin = ball(SHAPE, (45, 40), 16), ball(SHAPE, (45, 69), 14)
    assert dice(ps.segment(noisy(wanted | twin), **prompt, exclude=[(45, 72)]), wanted) > 0.95


@pytest.mark.parametrize("method", ["auto", "cv", "cv-hmrf"])
@pytest.mark.parametrize(("centre", "radius"), [((45, 28), 3), ((49, 33), 14), ((45, 30), 22)])
def test_a_rough_mask_is_only_a_start(method, centre, radius):
    assert dice(ps.segment(SCAN, init=ball(SHAPE, centre, radius), method=method), LEFT) > 0.98


@pytest.mark.parametrize("method", ["auto", "cv-fcm", "cv-knn", "cv-svm"])
def test_scribbles(method):
    strokes = np.zeros(SHAPE, np.uint8)
    strokes[38:52, 28], strokes[10:80, 55] = 1, 2
    assert dice(ps.segment(SCAN, scribbles=strokes, method=method), LEFT) > 0.98


def test_progress_rises_to_one_and_can_cancel():
    steps = []
    ps.segment(SCAN, box=[box_around(LEFT), box_around(RIGHT)], progress=steps.append)
    assert [step.fraction for step in steps] == sorted(step.fraction for step in steps)
    assert steps[-1].fraction == 1

    def cancel(step):
        raise ps.Cancelled

    with pytest.raises(ps.Cancelled):
        ps.segment(SCAN, points=[(45, 28)], progress=cancel)


@pytest.mark.parametrize("seed", range(40))
def test_any_valid_prompt_on_any_tiny_image_gives_a_mask(seed):
    random = np.random.default_rng(seed)
    shape = random.integers(2, 14, random.integers(2, 4))
    scan = ps.Image(random.random(shape), spacing=np.exp(random.normal(0, 1, len(shape))))
    low = random.integers(0, shape - 1)
    prompt = {"box": (low, random.integers(low + 2, shape + 1))} if seed % 2 else {"points": [low]}
    result = ps.segment(
        scan, **prompt, exclude=[low + 1] if seed % 3 else None, method="auto" if seed % 5 else "cv-fcm"
    )
    assert result.structures[0].voxels == result.mask.array.sum()
    assert not (seed % 3 and result.mask.array[tuple(low + 1)])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "Nothing marks"),
        ({"box": ((10, 10), (10, 30))}, "empty"),
        ({"box": ((30, 30), (10, 40))}, "reversed"),
        ({"box": ((100, 0), (120, 30))}, "outside"),
        ({"box": ((10, 10, 1), (30, 30, 2))}, "2 indices"),
        ({"points": [(90, 5)]}, "outside"),
        ({"points": [(-1, 5)]}, "outside"),
        ({"points": [(np.nan, 5)]}, "indices"),
        ({"points": [(5, 5)], "exclude": [(5, 5)]}, "both"),
        ({"points": [(5, 5)], "box": box_around(LEFT)}, "no box"),
        ({"init": np.zeros(SHAPE)}, "empty"),
        ({"init": np.ones((4, 4))}, "another grid"),
        ({"scribbles": 3 * LEFT}, "got 3"),
        ({"init": LEFT, "method": "magic"}, "no method"),
        ({"init": LEFT, "method": "cv-knn"}, "scribbles"),
        ({"init": LEFT, "weight": 0.3}, "auto has no weight"),
        ({"init": LEFT, "method": "cv-fcm", "weight": 2}, "from 0 to 1"),
        ({"init": LEFT, "method": "cv-fcm", "classes": 2, "object_classes": [3]}, "from 1 to 2"),
        ({"init": LEFT, "max_iterations": 0}, "max_iterations"),
    ],
)
def test_bad_prompts_and_settings_name_their_cause(arguments, cause):
    with pytest.raises(ps.InputError, match=cause):
        ps.segment(SCAN, **arguments)


@pytest.mark.parametrize(("value", "cause"), [(7, "constant"), (np.nan, "NaN")])
def test_an_image_that_shows_nothing_is_refused(value, cause):
    with pytest.raises(ps.InputError, match=cause):
        ps.segment(np.full(SHAPE, value), points=[(5, 5)])
