"""Telling a scan in Hounsfield units from any other."""

import numpy as np

from priorseg.image.image import Image
from priorseg.intensity.histogram import sample

_ONLY_CT_BELOW, _LEAST_SHARE = -100, 0.01


def is_ct(scan: Image) -> bool:
    """By its file's word, or else by its air: no other kind of scan has many values far below zero."""
    if scan.modality:
        return scan.modality == "CT"
    values = sample(scan.array)
    return bool(np.count_nonzero(values < _ONLY_CT_BELOW) > _LEAST_SHARE * np.isfinite(values).sum())
