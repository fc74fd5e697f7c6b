"""``auto`` without a box: try every size around a seed, and propose a box for the likeliest object."""

from functools import partial
from typing import NamedTuple

import numpy as np

from priorseg.guided.boxed import agreement
from priorseg.guided.contours import EVEN, MIXED, draft
from priorseg.guided.evidence import Evidence, Judge
from priorseg.guided.prompt import Prompt
from priorseg.guided.scene import Scene
from priorseg.image.box import Box, move
from priorseg.image.filters import resize
from priorseg.image.labels import count

_ACROSS = {2: 40, 3: 20}
_MARGIN = 0.35
_GROWTH = 1.4  # from one size to the next
_SMALLEST_VOXELS = 3
_SLACK = 0.09  # between the likeliest guess and its box, in widths of the guess

# The log odds of a guess. Pairs are for a clear scene and a doubtful one.
_WEIGHTS = Evidence(4.3, 24.0, 18.0, 1.0, 1.9), Evidence(5.5, 22.0, 18.0, 4.5, 8.0)
_WHOLE_WEIGHTS = Evidence(2.0, 30.0, 1.0, 1.0, 0.0)
_WHOLLY_APART = 0.995
_STABILITY_WEIGHT = 10.0  # for being found again from another size
_TEMPERATURE = 3.0
_MARK_WEIGHT = 10.0
_ODDNESS_WEIGHT = 2.0
_WALL_WEIGHT = 25.0  # against running out of the window
# Specks of noise and the whole body both have good edges, and are seldom meant.
_SIZE_WEIGHT = 10.5
_USUAL_RADIUS_VOXELS = {2: 18.0, 3: 12.0}
_USUAL_WIDTH_VOXELS = 512  # on a wider image, the usual radius grows with it


class _Guess(NamedTuple):
    box: Box
    odds: float


def propose_box(array: np.ndarray, spacing: np.ndarray, seed: np.ndarray, prompt: Prompt, limits: Box) -> Box:
    """A box within ``limits`` around the object at ``seed``: a click, a stroke or a piece of a rough mask."""
    width_mm = np.sort(limits.shape * spacing)[-2]
    voxel_mm = max(np.prod(spacing) ** (1 / array.ndim), width_mm / _USUAL_WIDTH_VOXELS)
    smallest_mm = max(
        _SMALLEST_VOXELS * spacing.min(), np.multiply(Box.of_points(seed).shape, spacing).min() / 2
    )
    sizes = 1 + max(int(np.log(0.45 * width_mm / smallest_mm) / np.log(_GROWTH)), 0)
    attempt = partial(
        _guesses, array, spacing, seed, prompt, limits, voxel_mm * _USUAL_RADIUS_VOXELS[array.ndim]
    )
    found = map(attempt, smallest_mm * _GROWTH ** np.arange(sizes))
    numbers, boxes, odds = zip(
        *((size, *guess) for size, row in enumerate(found) for guess in row), strict=True
    )
    overlaps = np.array([[box.overlap(other) for other in boxes] for box in boxes])
    scores = odds + _STABILITY_WEIGHT * (overlaps * np.not_equal.outer(numbers, numbers)).max(axis=1)
    # The box that is nearest to all the likely ones is a safer bet than the likeliest.
    best: Box = boxes[(overlaps @ np.exp((scores - scores.max()) / _TEMPERATURE)).argmax()]
    return best.grown(np.multiply(best.shape, _SLACK)).clipped(limits)


def wholeness(array: np.ndarray, spacing: np.ndarray, mask: np.ndarray, box: Box) -> tuple[float, bool]:
    """The log odds that ``mask``, which covers ``box``, is a whole object, and whether that is certain."""
    if not mask.any():
        return -np.inf, True
    scene = Scene(array, spacing, Box.around(mask).shifted(box.low), 2 * _ACROSS[array.ndim], _MARGIN)
    share = resize(move(mask, box, scene.window), scene.shape)
    evidence = Judge(scene).weigh(share >= share.max() / 2)
    return float(np.dot(_WHOLE_WEIGHTS, evidence)), evidence.separation > _WHOLLY_APART


def _guesses(
    array: np.ndarray,
    spacing: np.ndarray,
    seed: np.ndarray,
    prompt: Prompt,
    limits: Box,
    usual_mm: float,
    radius_mm: float,
) -> list[_Guess]:
    """One guess around the seed, and a second around the first, since seeds are seldom central."""
    held = Box.of_points(seed)
    box = held.grown(np.maximum(np.rint(radius_mm / spacing - np.divide(held.shape, 2)), 0)).clipped(limits)
    guesses = []
    for terms in EVEN, MIXED:
        scene = Scene(array, spacing, box, _ACROSS[array.ndim], _MARGIN)
        seeds, judge = scene.paint(seed), Judge(scene)
        mask = draft(scene, terms, 1.0, np.zeros(scene.shape, bool), seeds, rounds=3)
        voxels = count(mask)
        marks = (
            agreement(mask, seeds, scene.paint(prompt.marks(prompt.rough)))
            - mask[scene.locate(prompt.avoid)].any()
        )
        odds = (
            judge.odds(mask, _WEIGHTS)
            + _MARK_WEIGHT * marks
            - _ODDNESS_WEIGHT * judge.oddness(mask, seeds)
            - _WALL_WEIGHT * (1 - count(mask[(slice(1, -1),) * array.ndim]) / voxels)
            - _SIZE_WEIGHT * np.hypot(np.log(scene.size_of(voxels) * scene.radius_mm / usual_mm), 0.5)
        )
        box = scene.box_around(mask).joined(held).clipped(limits)
        guesses.append(_Guess(box, odds))
    return guesses
