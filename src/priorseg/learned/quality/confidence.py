"""Two logistic models of a result's departures from its baseline: one of its Dice, one of its absence."""

import math
from typing import NamedTuple

import numpy as np

from priorseg.learned.quality.features import Baseline, ErrorSignals, QualityFeatures
from priorseg.segmentation import Status

OK_FROM = 0.82
_DICE_INTERCEPT = 0.13  # the logits that a new scan loses against a training scan
_ABSENCE_INTERCEPT = 8.3
_ABSENCE_MARGIN = 1.2  # in logits: a poor outline is dropped this much sooner
_FEW_CASES_MARGIN = 0.5  # a model from one or two scans is often unsure of what is there
_EASY_FROM = 0.93
_NOISE = ErrorSignals(0.05, 0.5, 0.05, 0.02, 0.03, 0.15, 0.15)  # added to both sides of each ratio
_USUAL_LOG_VOLUME = 0.3  # how far healthy patients stray
_USUAL_INTENSITY = 0.1


class _Term(NamedTuple):
    """A departure's coefficient in each model, and what to say when it costs the most Dice."""

    dice_loss: float
    absence: float
    reason: str = ""


_TERMS = {
    "shape_misfit": _Term(0.67, 1.3, "Its shape is unlike those that the model learned."),
    "ambiguity": _Term(0.46, 0.0, "Something elsewhere fitted nearly as well."),
    "drift": _Term(0.25, 1.2, "The outline moved a long way from where it was first placed."),
    "fine_change": _Term(1.05, 0.0, "The rough and the fine outline disagree."),
    "uncertainty": _Term(0.35, 1.0, "Many of its voxels were close calls."),
    "locator_mismatch": _Term(0.1, 0.0, "It is not where the model expected it."),
    "histogram_overlap": _Term(
        0.49, 1.4, "It stands out less from its surroundings than in the training scans."
    ),
    "small": _Term(0.97, 3.0, "It is much smaller than in the training scans."),
    "large": _Term(0.94, 0.0, "It is much larger than in the training scans."),
    "intensity": _Term(0.97, 0.9, "Its intensity is unlike that in the training scans."),
    "improbable": _Term(0.0, 1.4),
    "scan_improbable": _Term(0.0, 3.6),
}


class Observation(NamedTuple):
    """A structure as found, and in how many ``cases`` it was learned.

    ``volume`` is over the training median: 0 if nothing was found, and None if size says nothing.
    """

    features: QualityFeatures | None
    baseline: Baseline | None
    volume: float | None
    cases: int


class Assessment(NamedTuple):
    confidence: float
    status: Status
    reason: str

    def suspected(self, reason: str) -> "Assessment":
        """On a scan that may be out of distribution. That is a toss-up, and then the mask is worthless."""
        if not reason:
            return self
        status: Status = "absent" if self.status == "absent" else "review"
        return Assessment(self.confidence / 2, status, f"{reason} {self.reason}".strip())


_NOT_FOUND = "Nothing like it was found. If it is there, point at it with a box or a click."
_NO_BASELINE = "This model cannot judge the structure. Train a hybrid model on more scans."


def assess(observation: Observation, prompted: bool = False) -> Assessment:
    features, baseline, volume, cases = observation
    if volume == 0:
        return Assessment(0.0, "absent", _NOT_FOUND)
    if features is None or baseline is None:
        return Assessment(0.5, "review", _NO_BASELINE)
    departures = _departures(features, baseline, volume or 1.0)
    losses = {name: _TERMS[name].dice_loss * value for name, value in departures.items()}
    usual = min(max(baseline.dice, 0.05), 0.975)
    confidence = 1 / (1 + (1 / usual - 1) * math.exp(_DICE_INTERCEPT + sum(losses.values())))
    # Lesions come in any size and place, and a user who points has seen the structure.
    if volume is not None and not prompted:
        absence = sum(_TERMS[name].absence * value for name, value in departures.items()) - _ABSENCE_INTERCEPT
        # A poor outline says little of a structure that is hard even in the training scans.
        margin = _ABSENCE_MARGIN if usual < _EASY_FROM else 0 if confidence >= OK_FROM else -_ABSENCE_MARGIN
        if absence > margin + _FEW_CASES_MARGIN * max(3 - cases, 0) ** 2:
            return Assessment(0.0, "absent", _NOT_FOUND)
        confidence /= 1 + math.exp(1.5 * absence)
    if confidence >= OK_FROM:
        return Assessment(confidence, "ok", "")
    worst = max(losses, key=lambda name: losses[name])
    hard = f"The model reaches a Dice of only {baseline.dice:.2f} on its own training scans."
    return Assessment(confidence, "review", _TERMS[worst].reason if usual > OK_FROM + 0.03 else hard)


def _departures(features: QualityFeatures, baseline: Baseline, volume: float) -> dict[str, float]:
    """Each is about 0 on a training scan, and about 1 where it is clearly worse."""
    errors = np.log(np.add(features.errors, _NOISE) / np.add(baseline.errors, _NOISE)).clip(-0.5)
    shift = float(np.abs(features.intensities - baseline.intensities).max())
    return dict(zip(ErrorSignals._fields, errors.tolist(), strict=True)) | {
        "small": min(max(-math.log(volume) - _USUAL_LOG_VOLUME, 0), 2),
        "large": min(max(math.log(volume) - _USUAL_LOG_VOLUME, 0), 1),
        "intensity": min(max(shift - _USUAL_INTENSITY, 0) / 0.3, 1),
        "improbable": 1 - features.top_probability,
        "scan_improbable": 1 - features.scan_top_probability,
    }
