"""Dice from a box, a loose box and one click, beside the published variants, a peer and the ellipse."""

import argparse
from collections import defaultdict
from pathlib import Path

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds <set>/images and <set>/labels")
    parser.add_argument("--lesions", type=Path, help="the synthetic liver lesions, laid out as a set")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--ours-only", action="store_true")
    arguments = parser.parse_args()
    others = () if arguments.ours_only else (*VARIANTS, *PEERS)
    print_header("Task", "Cases", *OURS, *others)
    for task, name, labels in TASKS:
        folder = arguments.lesions if name == "lesions" else arguments.data / name
        if folder is None:
            continue
        random, results = np.random.default_rng(arguments.seed), defaultdict(list)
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


if __name__ == "__main__":
    main()
