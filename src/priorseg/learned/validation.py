"""Cross-validation: how well a model from these cases does on a subject that it has not seen."""

from collections.abc import Mapping, Sequence

import numpy as np

from priorseg.errors import InputError
from priorseg.learned.data.cases import Case, preloaded
from priorseg.learned.data.fingerprint import fingerprint
from priorseg.learned.inference import segment_learned
from priorseg.learned.training import train_model
from priorseg.metrics import dice
from priorseg.progress import Progress, portion, silent
from priorseg.prompts import Prompt

MOST_FOLDS = 4


def cross_validate(
    cases: Sequence[Case], names: Mapping[int, str] | None, method: str, intensity: str | None,
    seed: int, progress: Progress,
) -> dict[int, list[float]]:  # fmt: skip
    """For each label, the out-of-fold Dice of every case that holds it or in which it was found."""
    subjects = list(dict.fromkeys(case.subject for case in cases))
    if len(subjects) < 2:
        raise InputError(
            "Validation needs scans of at least two subjects. Label another, or do not validate."
        )
    cases = preloaded(cases, portion(progress, 0, 0))
    whole = fingerprint(cases, names, intensity, silent)
    intensity = whole.preprocessing.intensity
    folds = min(len(subjects), MOST_FOLDS)
    scores: dict[int, list[float]] = {plan.label: [] for plan in whole.plans}
    for fold in range(folds):
        held_out = subjects[fold::folds]
        training = [number for number, case in enumerate(cases) if case.subject not in held_out]
        # A structure that only the held-out subjects have cannot be learned, and counts as missed.
        known = {plan.label: plan.name for plan in whole.plans if set(plan.cases) & set(training)}
        part = portion(progress, fold / folds, (fold + 1) / folds)
        chosen = [cases[number] for number in training]
        model = train_model(chosen, known, method, intensity, seed, part) if known else None
        for images, truth, complete in (case.load() for case in cases if case.subject in held_out):
            result = model and segment_learned(images, model, Prompt(truth.grid.ndim), None, seed, silent)
            found = result.mask.array if result else np.zeros(1)
            for label, row in scores.items():
                if (complete and (found == label).any()) or (truth.array == label).any():
                    row.append(dice(found == label, truth.array == label))
    return scores
