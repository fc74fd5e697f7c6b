import numpy as np
import pytest
from medpy.metric import binary

import priorseg as ps
from tests.phantoms import ball


@pytest.mark.parametrize("spacing", [(0.8, 1.3), (0.7, 0.9, 3.0)])
def test_scores_match_medpy(spacing):
    shape = (40, 36, 14)[: len(spacing)]
    found = ball(shape, (18, 16, 6)[: len(shape)], 10, spacing) | ball(shape, 2, 4, spacing)
    truth = ball(shape, (21, 17, 7)[: len(shape)], 12, spacing)
    score = ps.evaluate(found, ps.Image(truth, spacing=spacing))[1]
    assert score.dice == pytest.approx(binary.dc(found, truth))
    assert score.jaccard == pytest.approx(binary.jc(found, truth))
    assert score.hd95_mm == pytest.approx(binary.hd95(found, truth, spacing), rel=1e-5)
    assert score.assd_mm == pytest.approx(binary.assd(found, truth, spacing), rel=1e-5)
    assert score.truth_volume_ml == pytest.approx(truth.sum() * np.prod(spacing) / 1000)


def test_a_label_that_one_side_lacks_is_a_miss():
    scores = ps.evaluate(np.array([[1, 0], [3, 0]]), np.array([[1.0, 2.0], [0.0, 0.0]]))
    assert {label: (score.dice, score.hd95_mm) for label, score in scores.items()} == {
        1: (1, 0),
        2: (0, np.inf),
        3: (0, np.inf),
    }


def test_a_black_and_white_truth_is_label_one():
    mask = ball((20, 20), 10, 5)
    assert {label: score.dice for label, score in ps.evaluate(mask, mask * 255).items()} == {1: 1}


def test_one_slice_scores_alike_in_two_and_three_axes():
    found, truth = ball((30, 30), 15, 6), ball((30, 30), 15, 10)
    assert ps.evaluate(found[..., None], truth[..., None]) == ps.evaluate(found, truth)


def test_a_probability_map_is_refused():
    with pytest.raises(ps.InputError, match="whole numbers"):
        ps.evaluate(np.full((3, 3), 0.4), np.ones((3, 3)))
