"""The default guided method: every kind of prompt becomes a box, and the box an outline."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from priorseg.guided.boxed import outline_in_box
from priorseg.guided.prompt import Prompt, paint
from priorseg.guided.search import propose_box, wholeness
from priorseg.image.box import Box, move
from priorseg.image.labels import count, main_pieces
from priorseg.levelset.solver import Stop
from priorseg.progress import Progress, Step

_COVERED = 0.8  # a seed with this share of its voxels in the mask needs no search of its own
_SPECK = 0.02  # pieces of a rough mask below this share of the largest are stray voxels
_WIDENING = 0.33  # of the object's width, on each side
_GROWN = 1.03
_CLEAR_ODDS = 1.0  # a smaller difference in log odds decides nothing
_MOST_SEARCHES = 16
_MOST_WIDENINGS = 8


class Outline(NamedTuple):
    """A mask over ``box``, and why its contour stopped."""

    box: Box
    mask: np.ndarray
    stop: Stop

    def covers(self, marks: np.ndarray) -> float:
        """The share of ``marks`` in the mask."""
        return count(self.mask & paint(marks, self.box)) / len(marks)


def outline_auto(
    array: np.ndarray, spacing: np.ndarray, prompt: Prompt, iterations: int, progress: Progress
) -> Outline:
    limits = prompt.box or Box.whole(array.shape)
    parts = []
    if prompt.box:
        progress(Step("outlining", 0.0))
        parts.append(_in_box(array, spacing, prompt.box, prompt, iterations))
    rough = (
        () if prompt.box else [piece for piece in prompt.rough if len(piece) >= _SPECK * len(prompt.rough[0])]
    )
    seeds = [*rough, *prompt.seeds]
    for number, seed in enumerate(seeds):
        progress(Step("searching", number / len(seeds)))
        if len(parts) < _MOST_SEARCHES and sum(part.covers(seed) for part in parts) < _COVERED:
            box = propose_box(array, spacing, seed, prompt, limits)
            parts.append(_widening(array, spacing, box, limits, prompt, iterations))
    return _joined(array, parts, prompt)


def _widening(
    array: np.ndarray, spacing: np.ndarray, box: Box, limits: Box, prompt: Prompt, iterations: int
) -> Outline:
    """Outline in a box that nobody drew, and widen it for as long as a better object turns up."""
    best = latest = _in_box(array, spacing, box, prompt, iterations)
    best_odds, settled = wholeness(array, spacing, best.mask, best.box)
    for _ in range(0 if settled else _MOST_WIDENINGS):
        found, voxels = Box.around(latest.mask).shifted(latest.box.low), count(latest.mask)
        margin_mm = _WIDENING * np.mean(found.shape * spacing)
        latest = _in_box(array, spacing, found.grown(margin_mm / spacing).clipped(limits), prompt, iterations)
        odds, settled = wholeness(array, spacing, latest.mask, latest.box)
        if count(latest.mask) < _GROWN * voxels or odds < best_odds - _CLEAR_ODDS:
            break
        # The more it grew, the better it must be: a lesion's organ has good edges too.
        if odds > best_odds + _CLEAR_ODDS * np.log(count(latest.mask) / count(best.mask) / 1.3):
            best, best_odds = latest, odds
        if settled:
            break
    return best


def _in_box(array: np.ndarray, spacing: np.ndarray, box: Box, prompt: Prompt, iterations: int) -> Outline:
    contour = outline_in_box(array, spacing, box, prompt, iterations)
    return Outline(box, contour.mask, contour.stop)


def _joined(array: np.ndarray, parts: list[Outline], prompt: Prompt) -> Outline:
    """The parts as one outline that holds every seed, no mark to avoid and no unknown voxel."""
    seeds = prompt.marks(prompt.seeds)
    box = reduce(Box.joined, [*(part.box for part in parts), *map(Box.of_points, prompt.seeds)])
    box = box.clipped(prompt.box or box)
    mask = np.logical_or.reduce([move(part.mask, part.box, box) for part in parts]) | paint(seeds, box)
    mask = main_pieces(mask, paint(prompt.marks(prompt.seeds + prompt.rough), box))
    stop = next((part.stop for part in parts if part.stop is not Stop.CONVERGED), Stop.CONVERGED)
    return Outline(box, mask & np.isfinite(array[box.slices]), stop)
