"""What a good result looks like: the model's cues on some of its own training scans."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from priorseg.learned.cascade.diagnostics import Cues, Doubts
from priorseg.learned.cascade.hybrid import Hybrid
from priorseg.learned.data.cases import Case
from priorseg.learned.data.fingerprint import Profile, Survey
from priorseg.learned.guidance import Steering
from priorseg.metrics import dice
from priorseg.parallel import map_threads
from priorseg.progress import silent

_CASES = 3  # for each structure


@dataclass(frozen=True)
class Yardstick:
    """One structure's median Dice and cues on scans that the model has learned from.

    ``size`` is its median volume over all of them in cubic millimetres, or its area in 2-D.
    """

    size: float
    dice: float
    doubts: Doubts
    handedness: float
    levels: np.ndarray


def calibrate(
    hybrid: Hybrid, cases: Sequence[Case], survey: Survey, seed: int
) -> tuple[Yardstick | None, ...]:
    """None for a structure that the model cannot find even there."""

    def tried(number: int) -> dict[int, tuple[float, Cues]]:
        images, labelled, _ = cases[number].load()
        wanted = [place for place, each in enumerate(survey.profiles) if number in each.cases]
        scan, (labels, _) = survey.convention.scan(images), survey.convention.turned(labelled)
        found = {}
        for place, claim in enumerate(
            hybrid.find(scan, Steering([], [], wanted), np.random.default_rng(seed), silent)
        ):
            if claim and claim.cues:
                mask = np.zeros_like(labels, bool)
                mask[claim.box.slices] = claim.mask
                found[place] = dice(mask, labels == survey.profiles[place].label), claim.cues
        return found

    results = map_threads(
        tried, sorted({number for each in survey.profiles for number in each.cases[:_CASES]})
    )
    return tuple(
        _yardstick(profile, [each[place] for each in results if place in each])
        for place, profile in enumerate(survey.profiles)
    )


def _yardstick(profile: Profile, results: Sequence[tuple[float, Cues]]) -> Yardstick | None:
    if not results:
        return None
    rows = ((score, cues.doubts, cues.handedness, cues.levels) for score, cues in results)
    score, doubts, handedness, levels = (np.median(column, axis=0) for column in zip(*rows, strict=True))
    return Yardstick(profile.size, float(score), Doubts(*doubts.tolist()), float(handedness), levels)
