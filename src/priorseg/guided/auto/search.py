"""Finding how large the marked object is: estimate it in windows of every size, and take the likeliest."""

import math

import numpy as np

from priorseg.guided.auto.windows import Estimate, Windows
from priorseg.image.box import Box
from priorseg.image.distance import distance_to
from priorseg.image.field import Field, cells
from priorseg.parallel import map_threads

_GROWTH = 1.5  # from one window to the next
_SMALLEST_VOXELS = 14  # across a window
_SMALLEST_SHARE = 1 / 40  # of the scan's width, so that a finer scan takes no longer
_AROUND_MARKS = 1.2
_DEPTH_VOXELS = {2: 64, 3: 32}

# The log odds of an estimate.
_DICE_WEIGHT = 8.0
_SPILL_WEIGHT = 8.0
_DEPTH_WEIGHT = 8.0
_DEEP = 0.6  # a mark at this share of a region's greatest depth is well inside it
_SIZE_WEIGHT = 1.0
_BODY = 0.5
_BODY_WEIGHT = 2.0
_AGAIN = 1


def candidates(windows: Windows, least_mm: float = 0.0) -> list[Estimate]:
    """An estimate from each size of window that holds the marks on the object, and is at least so wide."""
    spacing, marked = windows.spacing, Box.of_points(windows.inside)
    lengths = np.array(windows.array.shape)
    widest_mm = float((lengths * spacing).max())
    least_mm = max(
        least_mm,
        _SMALLEST_VOXELS * spacing.prod() ** (1 / len(spacing)),
        _SMALLEST_SHARE * widest_mm,
        _AROUND_MARKS * (marked.shape * spacing).max(),
    )

    def estimate(side_mm: float) -> Estimate:
        sides = np.minimum(side_mm / spacing, lengths)
        window = windows.centred(np.clip(np.mean(marked, axis=0), sides / 2, lengths - sides / 2), sides)
        found = windows.predict(window).marked_pieces(windows.inside)
        return windows.again(found) if _AGAIN else found

    sizes = 1 + max(int(math.log(widest_mm / least_mm, _GROWTH)), 0)
    return map_threads(estimate, widest_mm / _GROWTH ** np.arange(sizes))


def features(windows: Windows, estimate: Estimate, mark: np.ndarray, before: Field | None) -> np.ndarray:
    low, high = estimate.bounds()
    span = np.sort((high - low) / windows.array.shape)[-2]
    return np.array(
        [
            estimate.expected_dice,
            windows.spill(estimate).max(),
            _centrality(windows, estimate, mark, before),
            math.log(span),
        ]
    )


def log_odds(windows: Windows, estimate: Estimate, mark: np.ndarray, before: Field | None = None) -> float:
    """How likely it is that ``mark`` was meant to turn the mask ``before``, or none, into ``estimate``."""
    if not estimate.voxels:
        return -1e3
    dice, spill, depth, size = features(windows, estimate, mark, before)
    return float(
        _DICE_WEIGHT * dice
        - _SPILL_WEIGHT * spill
        + _DEPTH_WEIGHT * min(depth, _DEEP)
        + _SIZE_WEIGHT * size
        - _BODY_WEIGHT * max(size - math.log(_BODY), 0)
    )


def likeliest(estimates: list[Estimate], odds: list[float]) -> Estimate:
    """The estimate with the highest expected Dice, were each of them true as often as its odds say."""
    chances = np.exp(np.subtract(odds, max(odds)))
    likely = [(estimates[number], chances[number]) for number in np.flatnonzero(chances > 0.1)]
    return max(likely, key=lambda own: sum(chance * own[0].dice(other) for other, chance in likely))[0]


def _centrality(windows: Windows, estimate: Estimate, mark: np.ndarray, before: Field | None) -> float:
    """The depth of ``mark`` in what would change, over the greatest. People mark the middle of an error."""
    box = estimate.box.joined(before.box) if before else estimate.box
    shape = (_DEPTH_VOXELS[len(box.shape)],) * len(box.shape)
    changed = estimate.on(box, shape, -1) > 0
    if before:
        changed ^= before.on(box, shape) > 0.5
    depths = distance_to(np.pad(~changed, 1, constant_values=True), windows.spacing * box.shape / shape)
    return float(depths[np.pad(cells(mark, box, shape), 1)].max(initial=0) / (depths.max() or 1))
