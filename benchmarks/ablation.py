"""What each part of the hybrid gives."""

from argparse import Namespace
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.learning import outcomes, scores
from benchmarks.tables import print_header, print_row
from benchmarks.tasks import ORGANS, TASKS
from priorseg.features import maps
from priorseg.learned.cascade import refine, search
from priorseg.learned.data import fingerprint
from priorseg.learned.quality import confidence


def _without_own_intensities() -> AbstractContextManager[Any]:
    """Every map that draws on the core's intensities becomes the plain intensity."""
    own = "relative", "standardised", "locally_relative", "log_likelihood_ratio", "geodesic"
    return patch.dict(maps.KINDS, dict.fromkeys(own, maps.KINDS["intensity"]))


ABLATIONS: dict[str, Callable[[], AbstractContextManager[Any]]] = {
    "Everything": nullcontext,
    "No shape": lambda: patch.object(fingerprint, "_has_shape", lambda *_: False),
    "No prior from the scan's own intensities": _without_own_intensities,
    "No level set": lambda: patch.object(refine, "_MOST_ITERATIONS", 0),
}


def run(options: Namespace) -> None:
    models = options.models
    print_header("Hybrid, first two folds", *ORGANS.values())
    task = TASKS["btcv, eight organs"]._replace(name="btcv, four organs", labels=ORGANS)
    for name, ablated in ABLATIONS.items():
        # The steps that rescue or drop a failed fit would hide what each part gives.
        with (
            ablated(),
            patch.multiple(search, _POOR_FIT=0, _LEAST_POSITION_PRIOR=1),
            patch.object(confidence, "_ABSENCE_INTERCEPT", np.inf),
        ):
            folds = replace(models, folder=models.folder / name).folds(task)
            rows = scores(each for fold in folds for each in outcomes(fold.model, fold.testing, None))
        print_row(name, *(np.mean(rows[organ]) for organ in ORGANS.values()))
