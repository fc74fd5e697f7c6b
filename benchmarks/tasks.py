"""The table of learning tasks: what is learned, from which patients, and on which it is scored."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import priorseg as ps
from benchmarks.stand_ins import Pair, Split, coronal_kidneys, other_hospital, renumbered, ventricles

ORGANS = {5: "Liver", 3: "Left kidney", 4: "Right kidney", 7: "Spleen"}
OTHER_ORGANS = {1: "Aorta", 2: "Gallbladder", 6: "Pancreas", 8: "Stomach"}
HIPPOCAMPUS = {1: "Anterior hippocampus", 2: "Posterior hippocampus"}
HEART = {1: "Right ventricle", 2: "Myocardium", 3: "Left ventricle"}
LIVER = {5: "Liver"}
_FROM_BTCV13 = {8: 1, 4: 2, 3: 3, 2: 4, 6: 5, 11: 6, 1: 7, 7: 8}

Splits = Callable[[Path], Sequence[Split]]


class Task(NamedTuple):
    """``labels`` are learned, or all if None. With ``model``, that task's models are used instead."""

    name: str
    splits: Splits
    labels: dict[int, str] | None = None
    method: str = "hybrid"
    model: str = ""


@lru_cache(2)
def pairs(folder: Path) -> list[Pair]:
    scans = sorted((folder / "images").iterdir())
    return [(ps.read(path), ps.read(folder / "labels" / path.name)) for path in scans]


def folds(cases: Sequence[Pair], training: int = 9) -> Iterator[Split]:
    """Four folds of three patients. A smaller training set is the patients that follow the fold's."""
    for start in range(0, 12, 3):
        turned = [*cases[start:], *cases[:start]]
        yield turned[3 : 3 + training], turned[:3]


def _first(name: str, count: int) -> Splits:
    """Train on the first cases of a set, and score on the rest."""
    return lambda data: [(pairs(data / name)[:count], pairs(data / name)[count:])]


def _abdomen(count: int, training: int = 9) -> Splits:
    return lambda data: list(folds(pairs(data / "btcv"), training))[:count]


def _unseen(name: str, values: dict[int, int]) -> Splits:
    """A whole set to score on, with its label values changed to the model's."""
    return lambda data: [([], renumbered(pairs(data / name), values))]


SUITES = {
    "learning": (
        Task("btcv, eight organs", _abdomen(2), ORGANS | OTHER_ORGANS),
        Task("btcv, pancreas alone", _abdomen(2), {6: "Pancreas"}),
        Task("btcv, stomach alone", _abdomen(2), {8: "Stomach"}),
        Task("btcv13", _first("btcv13", 9)),
        Task("btcv13, by the btcv model", _unseen("btcv13", _FROM_BTCV13), model="btcv, eight organs"),
        Task("chaos_mr", _first("chaos_mr", 8)),
        Task("openkbp", _first("openkbp", 10)),
        Task("acdc", _first("acdc", 10), HEART),
        Task("sunnybrook, by the acdc model", _unseen("sunnybrook", {1: 3}), {3: HEART[3]}, model="acdc"),
        Task("hippocampus", _first("hippocampus", 10), HIPPOCAMPUS),
        Task("hc18", _first("hc18", 10)),
        Task("lgg", _first("lgg", 10)),
        Task("sarcoma_mr", _first("sarcoma_mr", 10)),
        Task("sarcoma_pet", _first("sarcoma_pet", 10)),
        Task("mouse_brain", _first("mouse_brain", 4)),
    ),
    "abdomen": (
        Task("btcv, four organs", _abdomen(4), ORGANS),
        Task("btcv, the other four", _abdomen(4), OTHER_ORGANS),
        *(Task(f"btcv, from {count}", _abdomen(4, count), LIVER) for count in (1, 3, 5)),
        Task("btcv, wavelet-pso", _abdomen(4), LIVER, "wavelet-pso"),
    ),
    "unlike": (
        Task("ircadb", lambda data: [other_hospital(pairs(data / "btcv"), data)], LIVER),
        Task("brainweb, synthetic", lambda data: [ventricles(data)], {1: "Ventricles"}),
        Task(
            "btcv, coronal", lambda data: list(folds(coronal_kidneys(pairs(data / "btcv")))), {1: "Kidneys"}
        ),
    ),
}
TASKS = {task.name: task for suite in SUITES.values() for task in suite}
