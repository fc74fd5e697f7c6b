"""The object in a box by level sets with a class prior: guess at several sizes, and blend the guesses."""

import numpy as np
from scipy.special import softmax

from priorseg.guided.auto.contours import EVEN, MIXED, draft, refine
from priorseg.guided.auto.ellipses import expected_ellipse
from priorseg.guided.auto.evidence import Evidence, Judge
from priorseg.guided.roi import Roi
from priorseg.image.box import Box
from priorseg.image.field import Field, cells
from priorseg.image.labels import count

_MARGIN = 0.12
_DRAFT_ACROSS = {2: 56, 3: 26}
_FINE_ACROSS = {2: 110, 3: 44}
# The terms of each guess, and the size that it expects against the box.
_GUESSES = (MIXED, 1.05), (EVEN, 0.86), (MIXED, 0.78), (EVEN, 0.59), (MIXED, 0.47)
# Pairs are the weights on a clear roi and on a faint one.
_WEIGHTS = Evidence(5.0, 42.0, 37.0, 1.8), Evidence(9.0, 28.0, 28.0, 3.5)
_GAP_WEIGHT = {2: 22.0, 3: 9.0}  # against a guess that stays far from a face of the box
_LEFTOVER_WEIGHT = 23.0  # against a guess that leaves behind something unlike the surroundings
_MARK_WEIGHT = 15.0
_ELLIPSE_SHARE = (0.06, 0.55)


def propose(array: np.ndarray, spacing: np.ndarray, box: Box, marks: np.ndarray) -> tuple[Field, float]:
    """Each voxel's probability of being the object that holds ``marks``, and the faintness of its edges."""
    roi = Roi(array, spacing, box, _DRAFT_ACROSS[array.ndim], _MARGIN)
    barred, seeds = roi.beyond_box, cells(marks, roi.window, roi.shape)
    guesses = [draft(roi, terms, size, barred, seeds) for terms, size in _GUESSES]
    judge = Judge(roi)
    scores = np.array(
        [
            judge.logit(guess, _WEIGHTS)
            + _MARK_WEIGHT * count(guess & seeds) / max(count(seeds), 1)
            - _GAP_WEIGHT[roi.ndim] * _widest_gap(roi, guess) ** 2
            - _LEFTOVER_WEIGHT * _leftover(roi, judge, guess) ** 2
            for guess in guesses
        ]
    )
    blend = np.einsum("g,g...->...", softmax(scores).astype(np.float32), guesses)
    # Where the image says little, a simple shape is the safer bet.
    share = np.float32(roi.between(*_ELLIPSE_SHARE))
    return Field(roi.window, (1 - share) * blend + share * expected_ellipse(roi) * ~barred), roi.faintness


def refined(array: np.ndarray, spacing: np.ndarray, box: Box, marks: np.ndarray, probability: Field) -> Field:
    """The mask that one more level set finds near ``probability``, on a finer grid."""
    roi = Roi(array, spacing, box, _FINE_ACROSS[array.ndim], _MARGIN)
    prior = probability.on(roi.window, roi.shape)
    return Field(roi.window, refine(roi, prior, roi.beyond_box, cells(marks, roi.window, roi.shape)))


def _leftover(roi: Roi, judge: Judge, guess: np.ndarray) -> float:
    """The share of the box's ellipse that is neither in the guess nor like the surroundings."""
    expected = roi.ellipse(0.85)
    rest = expected & ~guess
    return judge.difference(rest, ~roi.ellipse(1.1)) * count(rest) / count(expected)


def _widest_gap(roi: Roi, guess: np.ndarray) -> float:
    """The largest distance from a face of the box to the guess, in half widths of the box."""
    low, high = roi.lattice.around(guess)
    return float(max((low + 1).max(), (1 - high).max()))
