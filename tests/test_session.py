import numpy as np
import pytest

import priorseg as ps
from priorseg.progress import silent
from priorseg.prompts import parse
from priorseg.session import Session, Training
from tests.phantoms import ball, box_around, chest, dice, noisy

ORGAN, LESION = ball((90, 90), 45, 35), ball((90, 90), (35, 40), 9)


def mark(session, label, **prompt):
    session.take_outline(label, *session.outliner(label, parse(session.scan.grid, **prompt))(silent))


@pytest.mark.parametrize("order", [1, -1])
def test_a_lesion_keeps_its_voxels_in_an_organ_and_each_step_is_undone(order):
    session = Session(ps.Image(noisy(2.0 * ORGAN + LESION)))
    organ, lesion = session.add("organ"), session.add("lesion")
    for label, truth in [(organ, ORGAN), (lesion, LESION)][::order]:
        before = session.labels.copy()
        mark(session, label, box=box_around(truth))
    assert min(dice(session.labels == organ, ORGAN & ~LESION), dice(session.labels == lesion, LESION)) > 0.95
    session.undo()
    assert np.array_equal(session.labels, before)


def test_a_deleted_lesion_gives_its_voxels_back():
    session = Session(ps.Image(noisy(2.0 * ORGAN + LESION)))
    session.take_mask(ps.Image(ORGAN.astype(np.uint8)))
    mark(session, lesion := session.add(), box=box_around(LESION))
    session.delete(lesion)
    assert np.array_equal(session.labels, ORGAN)


def test_a_scan_that_is_added_twice_is_one_case_and_the_model_stays_in_the_folder(tmp_path):
    scan, labels = chest(1)
    session, training = Session(ps.Image(scan)), Training(tmp_path)
    with pytest.raises(ps.InputError, match="empty"):
        training.trainer()
    session.take_mask(ps.Image((labels == 210).astype(np.uint8), names={1: "ring"}))
    for _ in range(2):
        training.add(session, "a")
    training.trainer()(silent)
    training.use(tmp_path)
    assert (training.cases, training.model.labels, session.unsaved) == (1, {1: "ring"}, False)
