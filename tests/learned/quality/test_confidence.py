import json

import numpy as np
import pytest
from scipy.ndimage import binary_dilation

import priorseg as ps
from priorseg.samples import phantom

SCAN, TRUTH = phantom(5)


def judged(model, scan, **prompts):
    result = ps.segment(scan, model=model, **prompts)
    scores = (
        ps.evaluate(result.mask.array, TRUTH.array, model.labels)
        if scan.grid.shape == SCAN.grid.shape
        else {}
    )
    return result, {each.name: (each, scores[each.label].dice if scores else 0) for each in result.structures}


def test_a_good_result_is_ok_and_its_confidence_is_near_its_dice(abdomen):
    result, found = judged(abdomen, SCAN)
    for structure, dice in found.values():
        assert (structure.status, structure.reason, structure.confidence) == (
            "ok",
            "",
            pytest.approx(dice, abs=0.06),
        )
    chances = result.probability.array
    assert np.array_equal(chances > 0.5, result.mask.array > 0)
    assert ((chances > 0) & (chances < 1)).any()


def test_a_structure_that_is_not_there_is_absent_and_empty(abdomen):
    fat = np.random.default_rng(0).normal(-90, 15, SCAN.grid.shape)
    result, found = judged(
        abdomen, SCAN.with_array(np.where(binary_dilation(TRUTH.array == 2, iterations=2), fat, SCAN))
    )
    assert [(each.status, each.voxels > 0) for each, _ in found.values()] == [("absent", False), ("ok", True)]
    assert 2 not in result.mask.array


def test_slices_that_miss_every_structure(abdomen):
    result, found = judged(abdomen, ps.Image(np.tile(SCAN.array[..., :2], 12), SCAN.grid.affine))
    assert ({each.status for each, _ in found.values()}, result.mask.array.any()) == ({"absent"}, False)


@pytest.mark.parametrize(
    "change",
    [
        lambda hu: hu + 1024,
        lambda hu: hu / 1000,
        lambda hu: -hu,
        lambda hu: np.abs(hu - 100),
        lambda hu: hu[::-1],
    ],
)
def test_other_units_and_contrasts_are_never_ok_with_a_wrong_mask(abdomen, change):
    result = ps.segment(SCAN.with_array(changed := change(SCAN.array)), model=abdomen)
    truth = TRUTH.array[::-1] if changed.strides[0] < 0 else TRUTH.array
    scores = ps.evaluate(result.mask.array, truth)
    assert all(each.status != "ok" or scores[each.label].dice > 0.85 for each in result.structures)


def test_another_modality_is_named(abdomen):
    _, found = judged(abdomen, ps.Image(SCAN.array, grid=SCAN.grid, modality="MR"))
    assert {(each.status, each.reason) for each, _ in found.values()} == {
        ("review", "The scan is MR, and the model learned from CT.")
    }


def test_the_command_reports_confidence_and_writes_the_soft_map(abdomen, run):
    abdomen.save("m.psm")
    ps.write("scan.nii", SCAN)
    printed = run(
        "segment", "scan.nii", "--model", "m.psm", "-o", "a.nii", "--probability", "p.nii", "--json"
    ).out
    assert [each["confidence"] > 0.9 for each in json.loads(printed)["structures"]] == [True, True]
    assert np.array_equal(ps.read("p.nii").array > 0.5, ps.read("a.nii").array > 0)
