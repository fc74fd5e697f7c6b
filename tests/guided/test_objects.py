"""Which object a mark belongs to, and how large that is."""

import numpy as np
import pytest

import priorseg as ps
from tests.phantoms import ball, box_around, dice, noisy

SHAPE = (70, 110)
LEFT, RIGHT = ball(SHAPE, (35, 34), 16), ball(SHAPE, (35, 70), 16)
SCAN, BOXES = noisy(LEFT | RIGHT), [box_around(LEFT, 6), box_around(RIGHT, 6)]


@pytest.mark.parametrize("method", ["auto", "cv", "cv-fcm"])
@pytest.mark.parametrize("points", [[(35, 34), (35, 70)], [(35, 56)], [(35, 48), (35, 56)]])
def test_a_click_belongs_to_one_of_two_near_boxes(method, points):
    labels = ps.segment(SCAN, box=BOXES, points=points, method=method).mask.array
    assert min(dice(labels == 1, LEFT), dice(labels == 2, RIGHT)) > 0.97


@pytest.mark.parametrize("method", ["auto", "cv"])
def test_a_scribble_is_cut_off_at_its_box(method):
    strokes = np.zeros(SHAPE, np.uint8)
    strokes[35, 25:45] = 1
    labels = ps.segment(SCAN, box=((12, 12), (58, 40)), scribbles=strokes, method=method).mask.array
    assert (labels[35, 25:40].all(), labels[:, 40:].any()) == (True, False)


@pytest.mark.parametrize("prompt", ["points", "init"])
def test_any_number_of_objects(prompt):
    rows, columns = np.indices((160, 160))
    spots = np.hypot(rows % 32 - 16, columns % 32 - 16) < 9
    given = spots if prompt == "init" else np.argwhere((rows % 32 == 16) & (columns % 32 == 16))
    assert dice(ps.segment(noisy(spots), **{prompt: given}), spots) > 0.98


@pytest.mark.parametrize("method", ["cv-knn", "cv-svm"])
def test_a_short_stroke_counts_as_much_as_a_long_one(method):
    wanted, neighbour = ball((200, 120), (40, 40), 18), ball((200, 120), (40, 72), 18)
    strokes = np.zeros(wanted.shape, np.uint8)
    strokes[30:50, 36], strokes[38:42, 78], strokes[90:195, 10:60] = 1, 2, 2
    scan = noisy(np.where(wanted, 1, 0.75 * neighbour), 0.03)
    assert dice(ps.segment(scan, scribbles=strokes, method=method, weight=0.2), wanted) > 0.95


@pytest.mark.parametrize(("pixels", "spacing"), [(64, 1), (300, 0.001), (1500, 1000)])
@pytest.mark.parametrize("share", [0.08, 0.3])
def test_size_comes_from_the_image_in_any_unit_and_resolution(pixels, spacing, share):
    truth = ball((pixels, pixels), 0.45 * pixels, share * pixels)
    click = np.array([0.45, 0.45 + share / 3]) * pixels
    assert dice(ps.segment(ps.Image(noisy(truth, 0.2), spacing=spacing), points=[click]), truth) > 0.95


def test_faint_soft_tissue_beside_air_and_bone():
    shape = (140, 140)
    organ, body = ball(shape, (62, 58), 26), ball(shape, 70, 58)
    hounsfield = np.select([ball(shape, (62, 96), 10), organ, body], [1200, 90, 50], -1000)
    assert dice(ps.segment(noisy(hounsfield, 10), points=[(66, 52)]), organ) > 0.95


@pytest.mark.parametrize("shape", [(70, 400), (50, 260, 40)])
def test_a_long_vessel_is_followed_to_its_ends(shape):
    across, along, *depth = np.indices(shape)
    offset = np.hypot(across - shape[0] / 2 - 10 * np.sin(along / 50), depth[0] - 20 if depth else 0)
    vessel = (offset < 6) & (np.abs(along - shape[1] / 2) < shape[1] / 2 - 12)
    click = np.argwhere(vessel & (along == 60)).mean(axis=0)
    assert dice(ps.segment(noisy(vessel), points=[click]), vessel) > 0.93


@pytest.mark.parametrize("turn", [np.flipud, np.flip, np.transpose])
def test_a_doubtful_object_is_the_same_however_the_scan_is_stored(turn):
    faint = ball((44, 50, 40), (20, 27, 18), 9) | ball((44, 50, 40), (29, 20, 22), 7)
    scan, click = noisy(faint, 0.9), np.zeros(faint.shape, np.uint8)
    click[21, 26, 19] = 1
    plain, turned = (ps.segment(each(scan), scribbles=each(click)).mask.array for each in (np.asarray, turn))
    assert dice(turned, turn(plain) > 0) > 0.98
