"""Dice of trained models on patients that they have not seen, with no prompt."""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

import priorseg as ps
from benchmarks.stand_ins import Pair, Split, coronal_kidneys, other_hospital, ventricles
from benchmarks.tables import print_header, print_row, summary
from priorseg.features import maps
from priorseg.learned.cascade import refine, search
from priorseg.learned.data import fingerprint
from priorseg.learned.quality import confidence

ORGANS = {5: "Liver", 3: "Left kidney", 4: "Right kidney", 7: "Spleen"}
OTHER_ORGANS = {1: "Aorta", 2: "Gallbladder", 6: "Pancreas", 8: "Stomach"}
HIPPOCAMPUS = {1: "Anterior hippocampus", 2: "Posterior hippocampus"}
HEART = {1: "Right ventricle", 2: "Myocardium", 3: "Left ventricle"}


def pairs(folder: Path) -> list[Pair]:
    return [
        (ps.read(path), ps.read(folder / "labels" / path.name))
        for path in sorted((folder / "images").iterdir())
    ]


def folds(cases: Sequence[Pair], training: int = 9) -> Iterator[Split]:
    """Four folds of three patients. A smaller training set is the patients that follow the fold's."""
    for start in range(0, 12, 3):
        turned = [*cases[start:], *cases[:start]]
        yield turned[3 : 3 + training], turned[:3]


def scores(
    splits: Iterator[Split] | list[Split], labels: dict[int, str], **options: Any
) -> dict[int, list[float]]:
    found = defaultdict(list)
    for training, testing in splits:
        model = ps.train(training, labels=labels, **options)
        for scan, truth in testing:
            for label, score in ps.evaluate(ps.segment(scan, model=model).mask, truth).items():
                found[label].append(score.dice)
    return {label: found[label] for label in labels}


def report(
    splits: Iterator[Split] | list[Split], labels: dict[int, str], note: str = "", **options: Any
) -> None:
    for label, row in scores(splits, labels, **options).items():
        print_row(labels[label] + note, len(row), summary(row))


def without_own_intensities() -> AbstractContextManager[Any]:
    """Every map that draws on the core's intensities becomes the plain intensity."""
    own = "relative", "standardised", "locally_relative", "log_likelihood_ratio", "geodesic"
    return patch.dict(maps.KINDS, dict.fromkeys(own, maps.KINDS["intensity"]))


ABLATIONS: dict[str, Callable[[], AbstractContextManager[Any]]] = {
    "Everything": nullcontext,
    "No shape": lambda: patch.object(fingerprint, "_has_shape", lambda *_: False),
    "No prior from the scan's own intensities": without_own_intensities,
    "No level set": lambda: patch.object(refine, "_MOST_ITERATIONS", 0),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds <set>/images and <set>/labels")
    parser.add_argument(
        "parts",
        nargs="*",
        default=["abdomen", "mr"],
        help="abdomen, mr, curve, unlike, others, published, ablation",
    )
    arguments = parser.parse_args()
    abdomen = pairs(arguments.data / "btcv")
    print_header("Structure", "Cases", "Dice")
    if "abdomen" in arguments.parts:
        report(folds(abdomen), ORGANS)
    if "mr" in arguments.parts:
        for name, labels in ("hippocampus", HIPPOCAMPUS), ("acdc", HEART):
            cases = pairs(arguments.data / name)
            report([(cases[:10], cases[10:])], labels)
    for count in (1, 3, 5) if "curve" in arguments.parts else ():
        report(folds(abdomen, count), {5: "Liver"}, f" from {count}")
    if "unlike" in arguments.parts:
        report([other_hospital(abdomen, arguments.data)], {5: "Liver at another hospital"})
        report([ventricles(arguments.data)], {1: "Ventricles from five, synthetic"})
        report(folds(coronal_kidneys(abdomen)), {1: "Both kidneys on a coronal picture"})
    if "others" in arguments.parts:
        report(folds(abdomen), OTHER_ORGANS)
    if "published" in arguments.parts:
        report(folds(abdomen), {5: "Liver"}, ", `wavelet-pso`", method="wavelet-pso")
    if "ablation" in arguments.parts:
        print_header("Hybrid, first two folds", *ORGANS.values())
        for name, ablated in ABLATIONS.items():
            # The steps that rescue or drop a failed fit would hide what each part gives.
            with (
                ablated(),
                patch.multiple(search, _POOR_FIT=0, _LEAST_POSITION_PRIOR=1),
                patch.object(confidence, "_ABSENCE_INTERCEPT", np.inf),
            ):
                print_row(name, *map(np.mean, scores(list(folds(abdomen))[:2], ORGANS).values()))


if __name__ == "__main__":
    main()
