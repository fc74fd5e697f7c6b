"""From a result's cues, against those of the training scans, to an estimate of its Dice and a status."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from priorseg.learned.cascade.diagnostics import Cues, Doubts
from priorseg.learned.quality.baseline import Yardstick
from priorseg.segmentation import Status

OK_FROM = 0.82
_EVEN_ODDS_OF_ABSENCE = 8.3
_LEEWAY = 1.2  # in those log odds: a poor outline is dropped this much sooner
_EASY_FROM = 0.93
_INEXPERIENCE = 0.5  # a model from one or two scans is often unsure of what is there
_NOISE = Doubts(0.05, 0.5, 0.05, 0.02, 0.03, 0.15, 0.15)  # a doubt must double this to count as doubled
_USUAL_LOG_VOLUME, _USUAL_LEVEL = 0.3, 0.1  # how far healthy patients stray
_MIRRORED = 0.7  # the share of its handedness that a shape has lost
_CLEARLY_BETTER = 0.04
_FAMILIAR_FROM = 0.25
_LEAST_HANDEDNESS = 0.15


class _Sign(NamedTuple):
    cost: float  # in log odds of Dice
    absence: float  # in log odds of not being there
    reason: str


_SIGNS = {
    "misfit": _Sign(0.67, 1.3, "Its shape is unlike those that the model learned."),
    "rivalry": _Sign(0.46, 0.0, "Something elsewhere fitted nearly as well."),
    "drift": _Sign(0.25, 1.2, "The outline moved a long way from where it was first placed."),
    "reworking": _Sign(1.05, 0.0, "The rough and the fine outline disagree."),
    "vagueness": _Sign(0.35, 1.0, "Many of its voxels were close calls."),
    "unlocated": _Sign(0.1, 0.0, "It is not where the model expected it."),
    "blending": _Sign(0.49, 1.4, "It stands out less from its surroundings than in the training scans."),
    "small": _Sign(0.97, 3.0, "It is much smaller than in the training scans."),
    "large": _Sign(0.94, 0.0, "It is much larger than in the training scans."),
    "level": _Sign(0.97, 0.9, "Its intensity is unlike that in the training scans."),
    "unsure": _Sign(0.0, 1.4, ""),
    "scan_unsure": _Sign(0.0, 3.6, ""),
}


class Result(NamedTuple):
    """A structure as found. ``volume`` is over the training median: 0 if empty, None if size is no guide."""

    cues: Cues | None
    yardstick: Yardstick | None
    volume: float | None
    cases: int


class Judgement(NamedTuple):
    confidence: float
    status: Status
    reason: str


def judge(
    results: Sequence[Result], prompted: bool, strangeness: str, mirrored: Callable[[], Sequence[Result]]
) -> list[Judgement]:
    """Judge one scan's structures. ``strangeness`` says why the scan as a whole is suspect, if it is.

    ``mirrored`` finds them again with left and right swapped, and is called only if there is cause.
    """
    judgements = [_judged(result, prompted) for result in results]
    sureness = max((each.cues.scan_sureness for each in results if each.cues), default=1.0)
    if not (strangeness or prompted) and sureness < _FAMILIAR_FROM:
        strangeness = "The model recognises little in this scan. Check its kind and what it covers."
    if not (strangeness or prompted) and any(map(_may_be_mirrored, results, judgements)):
        as_given = np.mean([each.confidence for each in judgements])
        if np.mean([_judged(result, False).confidence for result in mirrored()]) > as_given + _CLEARLY_BETTER:
            strangeness = (
                "The scan fits better mirrored, so left and right may be swapped. Check its orientation."
            )
    if not strangeness:
        return judgements
    # Whether the suspicion holds is a toss-up, and if it does, the mask is worthless.
    return [
        Judgement(
            each.confidence / 2,
            "absent" if each.status == "absent" else "review",
            f"{strangeness} {each.reason}".strip(),
        )
        for each in judgements
    ]


def _judged(result: Result, prompted: bool) -> Judgement:
    cues, yardstick, volume, cases = result
    absent = Judgement(
        0.0, "absent", "Nothing like it was found. If it is there, point at it with a box or a click."
    )
    if volume == 0:
        return absent
    if cues is None or yardstick is None:
        return Judgement(
            0.5, "review", "This model cannot judge the structure. Train a hybrid model on more scans."
        )
    signs = _signs(cues, yardstick, volume or 1.0)
    costs = {name: _SIGNS[name].cost * value for name, value in signs.items()}
    usual = min(max(yardstick.dice, 0.05), 0.975)
    confidence = 1 / (1 + (1 / usual - 1) * math.exp(0.13 + sum(costs.values())))
    # Lesions come in any size and place, and a user who points has seen the structure.
    if volume is not None and not prompted:
        absence = sum(_SIGNS[name].absence * value for name, value in signs.items()) - _EVEN_ODDS_OF_ABSENCE
        # A poor outline says little of a structure that is hard even in the training scans.
        leeway = _LEEWAY if usual < _EASY_FROM else 0 if confidence >= OK_FROM else -_LEEWAY
        if absence > leeway + _INEXPERIENCE * max(3 - cases, 0) ** 2:
            return absent
        confidence /= 1 + math.exp(1.5 * absence)
    if confidence >= OK_FROM:
        return Judgement(confidence, "ok", "")
    worst = max(costs, key=lambda name: costs[name])
    hard = f"The model reaches a Dice of only {yardstick.dice:.2f} on its own training scans."
    return Judgement(confidence, "review", _SIGNS[worst].reason if usual > OK_FROM + 0.03 else hard)


def _signs(cues: Cues, yardstick: Yardstick, volume: float) -> dict[str, float]:
    """Each is about 0 on a training scan, and about 1 where it is clearly worse."""
    doubts = np.log(np.add(cues.doubts, _NOISE) / np.add(yardstick.doubts, _NOISE)).clip(-0.5)
    stray = float(np.abs(cues.levels - yardstick.levels).max())
    return dict(zip(Doubts._fields, doubts.tolist(), strict=True)) | {
        "small": min(max(-math.log(volume) - _USUAL_LOG_VOLUME, 0), 2),
        "large": min(max(math.log(volume) - _USUAL_LOG_VOLUME, 0), 1),
        "level": min(max(stray - _USUAL_LEVEL, 0) / 0.3, 1),
        "unsure": 1 - cues.sureness,
        "scan_unsure": 1 - cues.scan_sureness,
    }


def _may_be_mirrored(result: Result, judgement: Judgement) -> bool:
    cues, yardstick, *_ = result
    if cues is None or yardstick is None or judgement.status == "absent":
        return False
    lost = (yardstick.handedness - cues.handedness) / max(yardstick.handedness, _LEAST_HANDEDNESS)
    return lost > _MIRRORED
