"""Dice from a box, a loose box and one click, beside the published variants, a peer and the ellipse."""

from argparse import Namespace
from collections import defaultdict

import numpy as np

import priorseg as ps
from benchmarks.guided_cases import LOOSE, TASKS, TIGHT, Case, cases
from benchmarks.guided_peers import ellipse, morphological, walker
from benchmarks.tables import print_header, print_row, summary
from priorseg.metrics import dice

OURS = "Box", "Loose box", "Click"
VARIANTS = "cv", "cv-fcm", "cv-hmrf"
PEERS = {"Morphological": morphological, "Random walker": walker, "Ellipse": ellipse}


def scores(case: Case, random: np.random.Generator, compare: bool) -> dict[str, float]:
    box = case.box(TIGHT, random)
    prompts = {"box": box}, {"box": case.box(LOOSE, random)}, {"points": [case.click(random)]}
    calls = dict(zip(OURS, prompts, strict=True)) | {
        name: {"box": box, "method": name} for name in VARIANTS if compare
    }
    found = {
        name: dice(ps.segment(case.scan, **call).mask.array > 0, case.truth) for name, call in calls.items()
    }
    for name, peer in PEERS.items() if compare else ():
        found[name] = dice(peer(case.scan.array[box.slices]), case.truth[box.slices])
    return found


def run(options: Namespace) -> None:
    others = () if options.ours_only else (*VARIANTS, *PEERS)
    print_header("Task", "Cases", *OURS, *others)
    for task, name, labels in TASKS:
        folder = options.lesions if name == "lesions" else options.data / name
        if folder is None:
            continue
        random, results = np.random.default_rng(options.seed), defaultdict(list)
        for case in cases(folder, labels):
            for view in [case.largest_slice()] + [case] * (case.truth.ndim == 3):
                results[view.truth.ndim].append(scores(view, random, bool(others)))
        for ndim, rows in results.items():
            ours = (summary([row[column] for row in rows]) for column in OURS)
            print_row(
                f"{task} {ndim}-D",
                len(rows),
                *ours,
                *(np.mean([row[column] for row in rows]) for column in others),
            )
