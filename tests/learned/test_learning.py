import numpy as np
import pytest

import priorseg as ps
from priorseg.learned.cascade.hybrid import Hybrid
from priorseg.samples import phantom
from tests.phantoms import ball, box_around, chest, dice, noisy

SCAN, TRUTH = phantom(0)


def worst(result, truth):
    return min(
        dice(result.mask.array == each.label, np.asarray(truth) == each.label) for each in result.structures
    )


def test_a_new_patient_is_segmented_with_the_users_labels_and_names(abdomen):
    result = ps.segment(SCAN, model=abdomen)
    assert worst(result, TRUTH) > 0.95
    assert [(each.label, each.name) for each in result.structures] == [(2, "kidney"), (3, "spleen")]
    assert result.structures[0].volume_ml == pytest.approx((result.mask.array == 2).sum() * 0.016)
    assert (abdomen.intensity, result.converged) == ("hu", True)


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1), (1, 2, 0)])
def test_a_flipped_or_permuted_scan_gives_the_same_mask_in_the_world(abdomen, order):
    flip = np.diag([-1.0, 1, 1, 1])
    flip[0, 3] = SCAN.grid.shape[0] - 1
    stored = ps.Image(
        np.ascontiguousarray(SCAN.array[::-1].transpose(order)), (SCAN.grid.affine @ flip)[:, [*order, 3]]
    )
    result = ps.segment(stored, model=abdomen)
    assert result.mask.grid == stored.grid
    assert (result.mask.array != ps.segment(SCAN, model=abdomen).mask.array[::-1].transpose(order)).sum() < 30

    box = box_around(TRUTH.array[::-1].transpose(order) == 2)
    assert (
        dice(
            ps.segment(stored, model=abdomen, box=box).mask.array == 2,
            TRUTH.array[::-1].transpose(order) == 2,
        )
        > 0.95
    )


@pytest.mark.parametrize("cut", [np.s_[::2, ::2, :], np.s_[:, :, ::2], np.s_[:, :, 20:]])
def test_other_spacings_and_a_structure_cut_by_the_edge(abdomen, cut):
    scan = ps.Image(SCAN.array[cut], spacing=np.multiply(SCAN.grid.spacing, [each.step or 1 for each in cut]))
    assert worst(ps.segment(scan, model=abdomen), TRUTH.array[cut]) > 0.92


def test_nan_is_left_out_and_counted(abdomen):
    values = np.where(np.random.default_rng(0).random(SCAN.grid.shape) < 1e-3, np.nan, SCAN.array)
    result = ps.segment(SCAN.with_array(values), model=abdomen)
    assert result.ignored_voxels == np.isnan(values).sum()
    assert not result.mask.array[np.isnan(values)].any()
    assert worst(result, TRUTH) > 0.94


@pytest.mark.parametrize(
    "change", [lambda x: x, lambda x: 1000 * x + 5e4, lambda x: x / 1e4, lambda x: np.pad(x, 40)[40:, 40:]]
)
def test_two_pieces_and_a_ring_on_any_intensity_scale(slices, change):
    scan, truth = chest(9)
    result = ps.segment(change(scan), model=slices)
    assert min(dice(result.mask.array[:72, :64] == label, truth == label) for label in (200, 210)) > 0.95
    assert slices.intensity == "relative"


@pytest.mark.parametrize("stored", [0, 1, 3])
def test_a_proposed_turn_is_kept_only_if_it_fits_better_and_is_undone(slices, monkeypatch, stored):
    """A phantom is too plain to make the locator unsure, so the turn is proposed for it."""
    proposed = -stored % 4 or 1
    monkeypatch.setattr(
        Hybrid,
        "_likelier_turn",
        lambda self, upright: [self._locate(upright.scan.reoriented(False, proposed))],
    )
    scan, truth = (np.rot90(each, stored) for each in chest(9))
    assert worst(ps.segment(scan, model=slices), truth) > 0.95


@pytest.mark.parametrize("seeds", [(1,), (1, 1), (1, 2)])
def test_few_or_identical_cases_with_float_labels(seeds):
    model = ps.train([(scan, labels.astype(np.float32)) for scan, labels in map(chest, seeds)], labels=[210])
    scan, truth = chest(9)
    result = ps.segment(scan, model=model)
    assert np.unique(result.mask).tolist() == [0, 210]
    assert worst(result, truth) > 0.93


def test_a_structure_that_only_the_second_channel_shows():
    def case(seed):
        scan, labels = chest(seed)
        return [np.where(labels == 210, noisy(0 * scan + 100, 6), scan), scan], labels

    model, (channels, truth) = ps.train([case(1), case(2)], labels=[210]), case(9)
    assert worst(ps.segment(channels, model=model), truth) > 0.93
    with pytest.raises(ps.InputError, match="2 channel"):
        ps.segment(channels[0], model=model)


def test_scattered_lesions_get_no_shape_and_are_all_found():
    def case(seed):
        random = np.random.default_rng(seed)
        spots = (
            sum(ball((96, 96), random.uniform(8, 88, 2), random.uniform(3, 7)) for _ in range(3 + seed % 4))
            > 0
        )
        return noisy(1 + spots, 0.15, seed), spots

    model, (scan, truth) = ps.train([case(seed) for seed in range(5)]), case(11)
    assert not model.structures[0].has_shape
    assert worst(ps.segment(scan, model=model), truth) > 0.93


@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize("kind", ["box", "points"])
def test_a_prompt_picks_between_two_patients_in_one_image(slices, side, kind):
    (first, first_truth), (second, second_truth) = chest(8), chest(9)
    truth = np.vstack([first_truth * (side == 0), second_truth * (side == 1)]) == 210
    prompt = box_around(truth) if kind == "box" else [np.argwhere(truth)[len(np.argwhere(truth)) // 2]]
    result = ps.segment(np.vstack([first, second]), model=slices, structures=["Ring"], **{kind: prompt})
    assert dice(result, truth) > 0.93


def test_the_published_method_fits_a_shape_to_a_texture():
    def case(seed):
        random = np.random.default_rng(seed)
        truth = ball((96, 96), random.normal(48, 4, 2), random.uniform(20, 24), (1, 1.4))
        return random.normal(size=truth.shape) * (1 + 2 * truth), truth

    model, (scan, truth) = ps.train([case(seed) for seed in range(5)], method="wavelet-pso"), case(9)
    assert worst(ps.segment(scan, model=model), truth) > 0.8


def test_every_faulty_case_is_named_before_training():
    scan, labels = chest(1)
    far = np.eye(4)
    far[0, 3] = 500
    cases = [
        (scan, labels),
        (scan, labels[1:]),
        (ps.Image(scan, np.eye(4)), ps.Image(labels, far)),
        (scan, scan),
        (0 * scan, labels),
        phantom(0),
    ]
    with pytest.raises(
        ps.InputError,
        match=r"(?s)5 of 6.*e 2: .*e 3: .*another grid.*500.*e 4: .*whole.*e 5: .*constant.*e 6: .*2-D",
    ):
        ps.train(cases)


@pytest.mark.parametrize(
    ("cases", "options", "cause"),
    [
        ([], {}, "no training cases"),
        ([chest(1)[0]], {}, "pair"),
        ([(chest(1)[0], np.zeros((72, 64)))], {}, "empty"),
        ([chest(1)], {"labels": [7]}, "label 7"),
        ([chest(1)], {"labels": {0: "liver"}}, "whole numbers"),
        ([chest(1)], {"method": "unet"}, "no training method"),
        ([chest(1)], {"intensity": "mr"}, "intensity"),
    ],
)
def test_bad_training_input_names_its_cause(cases, options, cause):
    with pytest.raises(ps.InputError, match=cause):
        ps.train(cases, **options)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"structures": ["liver"]}, "no structure"),
        ({"method": "cv"}, "only boxes"),
        ({"exclude": [(1, 1)]}, "only boxes"),
    ],
)
def test_bad_options_with_a_model_name_their_cause(slices, options, cause):
    with pytest.raises(ps.InputError, match=cause):
        ps.segment(chest(9)[0], model=slices, **options)


def test_validation_never_trains_on_the_subject_that_it_scores(monkeypatch, slices):
    trained_on = []
    monkeypatch.setattr(
        "priorseg.learned.validation.train_model",
        lambda cases, *_: trained_on.append([case.name for case in cases]) or slices,
    )
    scores = ps.validate([chest(seed) for seed in range(4, 7)], subjects="aba")
    assert trained_on == [["case 2"], ["case 1", "case 3"]]
    assert [len(row) for row in scores.values()] == [3, 3]


def test_a_spacing_in_the_wrong_units_is_refused_before_it_takes_memory(slices):
    scan, labels = chest(9)
    huge = ps.Image(scan, spacing=1000)
    with pytest.raises(ps.InputError, match="Check the units"):
        ps.segment(huge, model=slices)
    with pytest.raises(ps.InputError, match="case 2 are 1000 times as wide"):
        ps.train([chest(1), (huge, labels)])
