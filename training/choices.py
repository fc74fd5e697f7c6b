"""Recording what ``auto`` has to choose from when a simulated user prompts it, and how good each was."""

import json
from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple, get_args
from unittest.mock import patch

import numpy as np
from scipy.special import expit

import priorseg as ps
from benchmarks.guided_cases import LOOSE, TIGHT, Case
from benchmarks.prompt_cases import CASES, TASKS, Task, task_cases
from priorseg.guided.auto import ranking
from priorseg.guided.auto.signs import Signs
from priorseg.guided.auto.windows import CERTAIN, Estimate
from priorseg.image.box import Box
from priorseg.image.field import Field
from training import shapes
from training.draws import Random

KINDS = get_args(ranking.Kind)
_MORE_TASKS = (
    Task("Right kidney", "btcv", 4),
    Task("Spleen", "btcv", 7),
    Task("Failing heart", "sunnybrook", 1),
)
# The suite has few faint lesions, and users have many.
_WEIGHTS = {"Liver lesion, synthetic": 3, "Glioma": 2, "Phantoms": 2}
_PROMPTS = {"box": {2: 30, 3: 12}, "first mark": {2: 30, 3: 9}, "later mark": {2: 8, 3: 2}}  # for each weight
_LATER_MARKS = 3
_VOXELS = {2: 1000, 3: 3000}  # on which a blend is scored
_PHANTOMS = {shapes.ellipsoid: 6, shapes.lobes: 2, shapes.sausage: 2, shapes.arch: 1, shapes.tube: 1}


class Choice(NamedTuple):
    """The signs and the Dice of each estimate. In a box, also their ``votes`` on some voxels of ``truth``."""

    task: str
    weight: float
    signs: Sequence[Signs]
    dice: list[float]
    votes: list[list[float]]
    truth: list[bool]


def recorded(kind: str, ndim: int, data: Path, lesions: Path, work: Path) -> list[Choice]:
    path = work / f"{kind} {ndim}d.json"
    if not path.exists():
        random, choices = Random(ndim, KINDS.index(kind)), []
        for task, cases in _tasks(ndim, data, lesions, random):
            weight = _WEIGHTS.get(task, 1)
            for case in islice(cases, weight * _PROMPTS[kind][ndim]):
                choices += [Choice(task, weight, *each) for each in _prompted(case, kind, random)]
        work.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(choices))
    return [Choice(*each) for each in json.loads(path.read_text())]


def _tasks(ndim: int, data: Path, lesions: Path, random: Random) -> Iterator[tuple[str, Iterator[Case]]]:
    """Each task's cases, over and over, less those that the benchmark scores."""
    yield "Phantoms", iter(lambda: _phantom(ndim, random), None)
    for task in *TASKS, *_MORE_TASKS:
        unscored = (
            case if ndim == 3 else case.largest_slice()
            for number, case in enumerate(task_cases(data, lesions, task, 0))
            if (number % task.every or number >= CASES * task.every) and case.truth.ndim >= ndim
        )
        yield task.name, cycle(unscored)


def _phantom(ndim: int, random: Random) -> Case:
    """A plain object of any size, bright or dark, with or without noise."""
    side = round(random.log_uniform(40, {2: 300, 3: 100}[ndim]))
    size = random.log_uniform(4, 0.45 * side)
    shape = random.among(_PHANTOMS)(random, ndim).placed(random.uniform(size, side - size, ndim), size)
    truth = shape.distance(np.indices((side,) * ndim, np.float32)) < 0
    if not truth.any() or min(Box.around(truth).shape) < 3:
        return _phantom(ndim, random)
    noise = random.normal(0, random.uniform(0, 0.3) * random.happens(0.7), truth.shape)
    return Case(ps.Image(random.sign() * truth + noise), truth)


def _prompted(case: Case, kind: str, random: Random) -> list[tuple]:
    box = case.box(TIGHT if random.happens(0.6) else LOOSE, random)
    if kind == "box":  # the engine counts from the corner of what it sees, so let it see all
        block = box.grown(np.multiply(box.shape, 0.4)).clipped(Box.whole(case.truth.shape))
        scan = ps.Image(case.scan.array[block.slices], spacing=case.scan.grid.spacing)
        case, box = Case(scan, case.truth[block.slices]), box.shifted(np.negative(block.low))
    truth, seen, logits = Field.around(case.truth), [], ranking.logits

    def record(asked: ranking.Kind, estimates: Sequence[Estimate], signs: Sequence[Signs]) -> np.ndarray:
        votes, inside = [], []
        if asked == "box":
            window, shape = estimates[0].box, estimates[0].values.shape
            voxels = random.choice(np.prod(shape), _VOXELS[len(shape)], replace=False)
            votes = [
                expit(each.on(window, shape, -CERTAIN).flat[voxels]).astype(float).round(2).tolist()
                for each in estimates
            ]
            inside = (truth.on(window, shape).flat[voxels] > 0.5).tolist()
        if asked == kind:
            seen.append((signs, [each.dice(truth) for each in estimates], votes, inside))
        return logits(asked, estimates, signs)

    with patch.object(ranking, "logits", record):
        if kind == "box":
            ps.segment(case.scan, box=box)
            return seen
        marks = {True: [case.click(random)], False: []}
        mask = ps.segment(case.scan, points=marks[True]).mask.array > 0
        for _ in range(_LATER_MARKS * (kind == "later mark")):
            if click := case.next_click(mask):
                marks[click[1]].append(click[0])
                mask = ps.correct(case.scan, mask, points=marks[True], exclude=marks[False]).mask.array > 0
    return seen
