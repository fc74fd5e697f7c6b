"""``auto`` within a box: guess at several sizes, blend the guesses that look like objects, and refine."""

import numpy as np

from priorseg.guided.contours import EVEN, MIXED, draft, refine
from priorseg.guided.ellipses import expected_ellipse
from priorseg.guided.evidence import Evidence, Judge
from priorseg.guided.prompt import Prompt, paint
from priorseg.guided.scene import Scene
from priorseg.guided.snap import snap
from priorseg.guided.territory import territory
from priorseg.image.box import Box
from priorseg.image.filters import resize
from priorseg.image.labels import count
from priorseg.levelset.solver import Contour, Stop

_MARGIN = 0.12
_DRAFT_ACROSS = {2: 56, 3: 26}
_FINE_ACROSS = {2: 110, 3: 44}
# The terms of each guess, and the size that it expects against the box.
_GUESSES = (MIXED, 1.05), (EVEN, 0.86), (MIXED, 0.78), (EVEN, 0.59), (MIXED, 0.47)
# Pairs are the weights on a clear scene and on a doubtful one.
_WEIGHTS = Evidence(5.0, 42.0, 37.0, 1.8, 0.0), Evidence(9.0, 28.0, 28.0, 3.5, 0.0)
_GAP_WEIGHT = {2: 22.0, 3: 9.0}  # against a guess that stays far from a face of the box
_LEFTOVER_WEIGHT = 23.0  # against a guess that leaves behind something unlike the surroundings
_MARK_WEIGHT = 15.0
_ELLIPSE_SHARE = (0.06, 0.55)


def outline_in_box(
    array: np.ndarray, spacing: np.ndarray, box: Box, prompt: Prompt, iterations: int
) -> Contour:
    """The contour of the object in ``box``, on the box's voxels."""
    seeds = prompt.marks(prompt.seeds)
    coarse = Scene(array, spacing, box, _DRAFT_ACROSS[array.ndim], _MARGIN)
    refused = np.zeros(coarse.shape, bool)
    prior = _blend_guesses(coarse, prompt, refused)
    if (prior[coarse.locate(prompt.avoid)] > 0.25).any():
        refused = territory(coarse, prior > 0.25, coarse.paint(seeds), coarse.paint(prompt.avoid))
        prior = _blend_guesses(coarse, prompt, refused)

    fine = Scene(array, spacing, box, _FINE_ACROSS[array.ndim], _MARGIN, coarse.doubt)
    barred = paint(prompt.avoid, box)
    if refused.any():
        barred |= coarse.enlarged(refused) > 0.9
    fine_barred = fine.beyond_box | fine.paint(prompt.avoid) | (resize(refused, fine.shape) > 0.9)
    refined = refine(fine, resize(prior, fine.shape), fine_barred, fine.paint(seeds), iterations)
    snapped = snap(array, spacing, fine, refined.phi, barred, iterations)
    return Contour(snapped.phi, refined.stop) if refined.stop is Stop.ITERATION_LIMIT else snapped


def _blend_guesses(scene: Scene, prompt: Prompt, refused: np.ndarray) -> np.ndarray:
    """Each voxel's chance of being the object, over all the guesses."""
    barred, seeds = scene.beyond_box | refused, scene.paint(prompt.marks(prompt.seeds))
    guesses = [draft(scene, terms, size, barred, seeds) for terms, size in _GUESSES]
    if (rough := scene.paint(prompt.marks(prompt.rough))).any():
        guesses.append(refine(scene, rough.astype(np.float32), barred, seeds, 8).mask)
    judge = Judge(scene)
    scores = np.array(
        [
            judge.odds(guess, _WEIGHTS)
            + _MARK_WEIGHT * agreement(guess, seeds, rough)
            - _GAP_WEIGHT[scene.ndim] * _widest_gap(scene, guess) ** 2
            - _LEFTOVER_WEIGHT * _leftover(scene, judge, guess) ** 2
            for guess in guesses
        ]
    )
    chances = np.exp(scores - scores.max())
    chances /= chances.sum()
    blend = sum(np.float32(chance) * guess for chance, guess in zip(chances, guesses, strict=True))
    # Where the image says little, a simple shape is the safer bet.
    share = np.float32(scene.between(*_ELLIPSE_SHARE))
    return np.asarray((1 - share) * blend + share * expected_ellipse(scene) * ~barred)


def agreement(guess: np.ndarray, seeds: np.ndarray, rough: np.ndarray) -> float:
    """How well a guess covers the seeds, plus how well it matches the rough mask; each from 0 to 1."""
    covered = count(guess & seeds) / max(count(seeds), 1)
    return covered + count(guess & rough) / max(count(guess | rough), 1)


def _leftover(scene: Scene, judge: Judge, guess: np.ndarray) -> float:
    """The share of the box's ellipse that is neither in the guess nor like the surroundings."""
    expected = scene.ellipse(0.85)
    rest = expected & ~guess
    return judge.difference(rest, ~scene.ellipse(1.1)) * count(rest) / count(expected)


def _widest_gap(scene: Scene, guess: np.ndarray) -> float:
    """The largest distance from a face of the box to the guess, in half widths of the box."""
    low, high = (
        np.array(corner) * scene.steps + scene.corner - scene.steps / 2 for corner in Box.around(guess)
    )
    return float(max((low + 1).max(), (1 - high).max()))
