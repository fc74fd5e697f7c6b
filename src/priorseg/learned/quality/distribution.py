"""Reasons to think that a scan is out of the training distribution. Each is "" if nothing says so."""

from collections.abc import Sequence

import numpy as np

from priorseg.image.image import Image
from priorseg.intensity.histogram import sample
from priorseg.learned.data.preprocessing import Preprocessing
from priorseg.learned.quality.confidence import Observation, assess

_LEAST_IN_WINDOW = 0.02
_LEAST_TOP_PROBABILITY = 0.25
_LEAST_CHIRALITY = 0.15
_CHIRALITY_LOST = 0.7  # the share beyond which a mirror is suspected
_CLEARLY_BETTER = 0.04  # in mean confidence


def other_kind(images: Sequence[Image], preprocessing: Preprocessing) -> str:
    modality, window = images[0].modality, preprocessing.window
    if modality and preprocessing.modality and modality != preprocessing.modality:
        return f"The scan is {modality}, and the model learned from {preprocessing.modality}."
    for image, (low, high) in zip(images, () if window is None else window, strict=False):
        values = sample(image.array)
        if np.mean((values > low) & (values < high)) < _LEAST_IN_WINDOW or low < 0 < values.min():
            return "The scan does not seem to be in Hounsfield units, as the training scans were."
    return ""


def unrecognised(observations: Sequence[Observation]) -> str:
    top = max((each.features.scan_top_probability for each in observations if each.features), default=1.0)
    reason = "The model recognises little in this scan. Check its kind and what it covers."
    return reason if top < _LEAST_TOP_PROBABILITY else ""


def may_be_mirrored(observation: Observation) -> bool:
    """Whether the shape fits about as well mirrored, though in the training scans it did not."""
    features, baseline, *_ = observation
    if features is None or baseline is None or assess(observation).status == "absent":
        return False
    lost = (baseline.chirality - features.chirality) / max(baseline.chirality, _LEAST_CHIRALITY)
    return lost > _CHIRALITY_LOST


def better_mirrored(as_given: Sequence[Observation], mirrored: Sequence[Observation]) -> str:
    before, after = (np.mean([assess(each).confidence for each in row]) for row in (as_given, mirrored))
    reason = "The scan fits better mirrored, so left and right may be swapped. Check its orientation."
    return reason if after > before + _CLEARLY_BETTER else ""
