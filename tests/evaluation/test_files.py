import pickle

import numpy as np
import pytest

import priorseg as ps


def test_folders_are_scored_case_by_case_and_a_missing_prediction_counts(tmp_path):
    mask = np.array([[1, 1, 0], [1, 0, 0]], np.uint8)
    for name in "truth/a", "truth/b", "found/c":
        ps.write(tmp_path / f"{name}.nii", mask)
    ps.write(tmp_path / "found" / "a.nii", mask * np.uint8([[1], [0]]))
    result = pickle.loads(pickle.dumps(ps.evaluate(tmp_path / "found", str(tmp_path / "truth"))))
    assert {case: scores[1].dice for case, scores in result.items()} == {"a": 0.8, "b": 0}
    assert (result.missed, result.unreferenced, result.means[0]["dice"]) == (["b"], ["c"], 0.4)
    with pytest.raises(ps.InputError, match="two masks or two folders"):
        ps.evaluate(tmp_path / "found", mask)
