"""Dice and time from a box, a loose box and up to five clicks, on varied structures, beside SAM 2.1."""

from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np

import priorseg as ps
from benchmarks.guided_cases import LOOSE, TIGHT, Case
from benchmarks.prompt_cases import suite
from benchmarks.tables import print_header, print_row
from benchmarks.timing import blur_seconds, timed
from priorseg.guided.auto import boxed, settle
from priorseg.image.box import Box
from priorseg.metrics import dice

COLUMNS = "Box", "Loose box", "1 click", "3 clicks", "5 clicks", "5 at once"
_CLICKS, _HARM = 5, 0.05
# Each takes one part out of the method.
ABLATIONS = {
    "proposal": (boxed, "VOTERS", boxed.VOTERS[:3]),
    "networks": (boxed, "VOTERS", boxed.VOTERS[3:]),
    "edge": (settle, "_EDGE_WEIGHT", 0.0),
}


class Ours:
    name = "priorseg"

    def box(self, case: Case, box: Box) -> np.ndarray:
        return ps.segment(case.scan, box=box).mask.array

    def clicks(self, case: Case, inside: list, outside: list, mask: np.ndarray | None = None) -> np.ndarray:
        if mask is None:
            return ps.segment(case.scan, points=inside, exclude=outside).mask.array
        return ps.correct(case.scan, mask, points=inside, exclude=outside).mask.array


class Trial(NamedTuple):
    """One case's Dice in each column, the gain of each further click, and the seconds of each prompt."""

    scores: list[float]
    gains: np.ndarray
    seconds: dict[str, list[float]]


def trial(tool: Any, case: Case, random: np.random.Generator) -> Trial:
    seconds = defaultdict(list)

    def run(kind: str, work: Callable[[], np.ndarray]) -> tuple[np.ndarray, float]:
        taken, mask = timed(work, 1)
        seconds[kind].append(taken)
        return mask, dice(mask > 0, case.truth)

    boxes, inside, outside = [case.box(slack, random) for slack in (TIGHT, LOOSE)], [case.click(random)], []
    mask, score = run("First click", partial(tool.clicks, case, inside, outside))
    scores = [score]
    while len(scores) < _CLICKS:
        if click := case.next_click(mask > 0):
            (inside if click[1] else outside).append(click[0])
            mask, score = run("Further click", partial(tool.clicks, case, inside, outside, mask))
        scores.append(score)
    at_once = run("5 at once", partial(tool.clicks, case, inside, outside))[1]
    in_boxes = [run("Box", partial(tool.box, case, box))[1] for box in boxes]
    return Trial([*in_boxes, *scores[::2], at_once], np.diff(scores), seconds)


def report(results: dict[str, dict[str, list[Trial]]]) -> None:
    for name, tasks in results.items():
        print_header(name, "Cases", *COLUMNS, "Worst case at 5")
        for task, trials in tasks.items():
            scores = np.array([each.scores for each in trials])
            print_row(task, len(trials), *scores.mean(axis=0), f"{scores[:, 4].min():.2f}")
    print_header("Mean Dice", *COLUMNS, "Worst task at 5", "Harmful clicks")
    for name, tasks in results.items():
        means = np.array([np.mean([each.scores for each in trials], axis=0) for trials in tasks.values()])
        gains = np.concatenate([each.gains for trials in tasks.values() for each in trials])
        print_row(name, *means.mean(axis=0), means[:, 4].min(), f"{np.mean(gains < -_HARM):.1%}")
    blur, kinds = blur_seconds(), ("Box", "First click", "Further click", "5 at once")
    print_header(f"Seconds, median (slowest); a blur is {blur:.2f}", *kinds)
    for name, tasks in results.items():
        trials = [each for trials in tasks.values() for each in trials]
        times = ([taken for each in trials for taken in each.seconds[kind]] for kind in kinds)
        print_row(name, *(f"{np.median(each):.3f} ({max(each):.2f})" for each in times))


def run(options: Namespace) -> None:
    if options.without:
        setattr(*ABLATIONS[options.without])
    tools: list[Any] = [Ours()]
    if not options.ours_only:
        from benchmarks.sam import Sam

        tools.append(Sam())
    results: dict[str, dict[str, list[Trial]]] = defaultdict(dict)
    for task, cases in suite(options.data, options.lesions, options.cases):
        ndim = cases[0].truth.ndim
        for tool in tools if ndim == 2 else tools[:1]:
            if (name := f"{tool.name}, {ndim}-D") not in results:
                trial(tool, cases[0], np.random.default_rng(0))  # warms up
            random = np.random.default_rng([options.seed, crc32(task.encode())])
            results[name][task] = [trial(tool, case, random) for case in cases]
    report(results)
