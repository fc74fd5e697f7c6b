"""Dice, cost and confidence of trained models, on patients that they have not seen, with no prompt."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import spearmanr

import priorseg as ps
from benchmarks.models import Models
from benchmarks.spoiled import SPOILERS
from benchmarks.stand_ins import Pair
from benchmarks.tables import print_header, print_row, summary
from benchmarks.tasks import TASKS, Task, pairs
from benchmarks.timing import Cost, blur_seconds, costed
from priorseg.metrics import dice

_MOST_LISTED = 8  # structures of a task that get a row of their own


class Outcome(NamedTuple):
    """One structure in one scan, and what the whole scan cost."""

    structure: ps.Structure
    dice: float | None  # None where the structure is not in the scan
    cost: Cost


def outcomes(model: ps.Model, cases: Iterable[Pair], labels: dict[int, str] | None) -> Iterator[Outcome]:
    for scan, truth in cases:
        cost, result = costed(ps.segment, scan, model=model)
        for each in (each for each in result.structures if labels is None or each.label in labels):
            wanted = truth.array == each.label
            yield Outcome(each, dice(result.mask.array == each.label, wanted) if wanted.any() else None, cost)


def scores(found: Iterable[Outcome]) -> dict[str, list[float]]:
    """Each structure's Dice in the scans that hold it."""
    rows = defaultdict(list)
    for each in (each for each in found if each.dice is not None):
        rows[each.structure.name].append(each.dice)
    return rows


def run(models: Models, tasks: Sequence[Task]) -> None:
    found, training, means = defaultdict(list), defaultdict(list), []
    print_header("Task", "Structure", "Cases", "Dice")
    for task in tasks:
        for fold in models.folds(task):
            found[task.name] += outcomes(fold.model, fold.testing, task.labels)
            training[task.name] += filter(None, [fold.training])
        rows = scores(found[task.name])
        means.append(np.mean([np.mean(row) for row in rows.values()]))
        if len(rows) > 1:
            print_row(task.name, f"All {len(rows)}", max(map(len, rows.values())), f"**{means[-1]:.3f}**")
        for name, row in rows.items() if len(rows) <= _MOST_LISTED else ():
            print_row(task.name if len(rows) == 1 else "", name, len(row), summary(row))
    print_row("Mean of the tasks", "", "", f"**{np.mean(means):.3f}**")

    unit = f"Seconds (of CPU); a blur is {blur_seconds():.2f}"
    print_header(unit, "Training", "Applying, median", "Applying, slowest")
    for name, rows in found.items():
        costs = sorted(each.cost for each in rows)
        print_row(name, max(training[name], default=""), costs[len(costs) // 2], costs[-1])
    _print_confidence({task.name: found[task.name] for task in tasks if task.method == "hybrid"})


def run_spoiled(models: Models) -> None:
    """The four-organ models on scans that they should not be trusted on."""
    found = defaultdict(list)
    head = ps.read(models.data / "brainweb" / "images" / "t1_pn3_rf20.nii.gz")
    strangers = [
        (scan, scan.with_array(0 * scan.array)) for scan in (head, pairs(models.data / "acdc")[0][0])
    ]
    for model, _, testing in models.folds(TASKS["btcv, four organs"]):
        found["Unspoiled"] += outcomes(model, testing, None)
        for name, spoil in SPOILERS.items():
            found[name] += outcomes(model, map(spoil, testing), None)
        found["MR of a head or a heart"] += outcomes(model, strangers, None)
    _print_confidence(found)


def _print_confidence(groups: dict[str, list[Outcome]]) -> None:
    def share(chosen: Sequence[Outcome], status: str) -> str:
        hits = sum(each.structure.status == status for each in chosen)
        return f"{hits / len(chosen):.0%} of {len(chosen)}" if chosen else ""

    print_header(
        "Scans", "Dice under 0.70, ok", "Under 0.75, ok", "Over 0.90, ok", "Absent, called so",
        "Present, called absent", "Rank correlation", "Median error",
    )  # fmt: skip
    for name, found in (groups | {"All": [each for rows in groups.values() for each in rows]}).items():
        present = [each for each in found if each.dice is not None]
        true, estimated = [each.dice for each in present], [each.structure.confidence for each in present]
        print_row(
            name,
            *(share([each for each in present if each.dice < limit], "ok") for limit in (0.7, 0.75)),
            share([each for each in present if each.dice > 0.9], "ok"),
            share([each for each in found if each.dice is None], "absent"),
            share(present, "absent"),
            f"{spearmanr(true, estimated).statistic:.2f}" if len(set(true)) > 2 else "",
            f"{np.median(np.abs(np.subtract(true, estimated))):.3f}" if present else "",
        )
