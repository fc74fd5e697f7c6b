"""Cross-validation: how well a model from these cases does on a subject that it has not seen."""

from collections.abc import Mapping, Sequence

import numpy as np

from priorseg.errors import InputError
from priorseg.learned.data.cases import Case
from priorseg.learned.data.fingerprint import survey
from priorseg.learned.inference import segment_learned
from priorseg.learned.model import learn
from priorseg.metrics import dice
from priorseg.progress import Progress, portion, silent

MOST_FOLDS = 4


def cross_validate(
    cases: Sequence[Case],
    names: Mapping[int, str] | None,
    method: str,
    intensity: str | None,
    seed: int,
    progress: Progress,
) -> dict[int, list[float]]:
    """For each label, the Dice of every case that holds it or in which it was found."""
    subjects = list(dict.fromkeys(case.subject for case in cases))
    if len(subjects) < 2:
        raise InputError(
            "Validation needs scans of at least two subjects. Label another, or do not validate."
        )
    whole = survey(cases, names, intensity, silent)
    folds = min(len(subjects), MOST_FOLDS)
    scores: dict[int, list[float]] = {profile.label: [] for profile in whole.profiles}
    for fold in range(folds):
        held_out = subjects[fold::folds]
        training = [number for number, case in enumerate(cases) if case.subject not in held_out]
        # A structure that only the held-out subjects have cannot be learned, and counts as missed.
        known = {each.label: each.name for each in whole.profiles if set(each.cases) & set(training)}
        part = portion(progress, fold / folds, (fold + 1) / folds)
        model = (
            learn([cases[n] for n in training], known, method, whole.convention.intensity, seed, part)
            if known
            else None
        )
        for case in (case for case in cases if case.subject in held_out):
            images, truth, complete = case.load()
            no_points = np.empty((0, truth.grid.ndim))
            found = (
                segment_learned(images, model, [], no_points, None, seed, silent).mask.array
                if model
                else np.zeros(1)
            )
            for label, row in scores.items():
                if (complete and (found == label).any()) or (truth.array == label).any():
                    row.append(dice(found == label, truth.array == label))
    return scores
