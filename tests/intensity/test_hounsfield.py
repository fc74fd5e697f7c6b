import numpy as np
import pytest

import priorseg as ps
from priorseg.intensity.hounsfield import is_ct


@pytest.mark.parametrize(
    ("dark", "share", "modality", "expected"),
    [(-1000, 0.3, None, True), (-125, 0.3, None, True), (-1000, 0.005, None, False), (0, 0.3, None, False),
     (0, 0.3, "CT", True), (-1000, 0.3, "MR", False)],
)  # fmt: skip
def test_ct_is_known_by_its_word_or_its_air(dark, share, modality, expected):
    values = np.where(np.arange(1000) < share * 1000, dark, 50).reshape(20, 50)
    assert is_ct(ps.Image(values, modality=modality)) is expected
