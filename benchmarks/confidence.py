"""How well confidence and status tell good results from bad, on unseen patients and on spoiled scans."""

import argparse
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.stats import spearmanr

import priorseg as ps
from benchmarks.learned import HEART, HIPPOCAMPUS, ORGANS, OTHER_ORGANS, folds, pairs
from benchmarks.spoiled import SPOILERS
from benchmarks.stand_ins import Pair
from benchmarks.tables import print_header, print_row
from priorseg.metrics import dice


class Outcome(NamedTuple):
    dice: float | None  # None where the structure is not in the scan
    confidence: float
    status: str


def outcomes(model: ps.Model, cases: Sequence[Pair]) -> Iterator[Outcome]:
    for scan, truth in cases:
        result = ps.segment(scan, model=model)
        for each in result.structures:
            wanted = truth.array == each.label
            score = dice(result.mask.array == each.label, wanted) if wanted.any() else None
            yield Outcome(score, each.confidence, each.status)


def report(name: str, found: Sequence[Outcome]) -> None:
    def share(chosen: Sequence[Outcome], status: str) -> str:
        hits = sum(each.status == status for each in chosen)
        return f"{hits / len(chosen):.0%} of {len(chosen)}" if chosen else ""

    present = [each for each in found if each.dice is not None]
    scores, estimates = ([getattr(each, field) for each in present] for field in ("dice", "confidence"))
    print_row(
        name,
        share([each for each in present if each.dice < 0.75], "ok"),
        share([each for each in present if each.dice > 0.9], "ok"),
        share([each for each in found if each.dice is None], "absent"),
        share(present, "absent"),
        f"{spearmanr(scores, estimates).statistic:.2f}" if present else "",
        f"{np.median(np.abs(np.subtract(scores, estimates))):.3f}" if present else "",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds <set>/images and <set>/labels")
    parser.add_argument("--others", action="store_true", help="also the other four organs of the abdomen")
    arguments = parser.parse_args()
    abdomen, heart = pairs(arguments.data / "btcv"), pairs(arguments.data / "acdc")
    strangers = [ps.read(arguments.data / "brainweb" / "images" / "t1_pn3_rf20.nii.gz"), heart[0][0]]
    found = defaultdict(list)
    for training, testing in folds(abdomen):
        model = ps.train(training, labels=ORGANS)
        found["Four organs"] += outcomes(model, testing)
        for name, spoil in SPOILERS.items():
            found[name] += outcomes(model, [spoil(pair) for pair in testing])
        found["MR of a head or a heart"] += outcomes(
            model, [(each, each.with_array(0 * each.array)) for each in strangers]
        )
        if arguments.others:
            found["The other four organs"] += outcomes(ps.train(training, labels=OTHER_ORGANS), testing)
    for name, cases, labels in (
        ("Hippocampus", pairs(arguments.data / "hippocampus"), HIPPOCAMPUS),
        ("Heart", heart, HEART),
    ):
        found[name] += outcomes(ps.train(cases[:10], labels=labels), cases[10:])
    print_header(
        "Scans", "Dice under 0.75, ok", "Dice over 0.90, ok", "Absent, called so", "Present, called absent",
        "Rank correlation", "Median error",
    )  # fmt: skip
    for name, rows in found.items():
        report(name, rows)
    report("All", [each for rows in found.values() for each in rows])


if __name__ == "__main__":
    main()
