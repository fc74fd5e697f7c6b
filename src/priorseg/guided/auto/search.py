"""Finding how large the marked object is: estimate it in windows of every size, and take the likeliest."""

import math

import numpy as np

from priorseg.guided.auto.windows import Estimate, Windows
from priorseg.image.box import Box
from priorseg.image.distance import distance_to
from priorseg.image.field import Field, cells
from priorseg.image.filters import blur
from priorseg.image.labels import ball_radius, count
from priorseg.intensity.histogram import quantiles
from priorseg.parallel import map_threads

_GROWTH = 1.5  # from one window to the next
_SMALLEST_VOXELS = 14  # across a window
_SMALLEST_SHARE = 1 / 45  # of the scan's width, so that a finer scan takes no longer
_AROUND_MARKS = 1.2
_DEPTH_VOXELS = {2: 64, 3: 32}

# The log odds of an estimate.
_DICE_WEIGHT = 2.5  # for each e-fold fall in the error that the network expects
_SPILL_WEIGHT = 10.0
_DEPTH_WEIGHT = 13.0
_DEEP = (0.5, 0.8)  # a first mark, and a later one, lies at least this share as deep as the deepest voxel
_USUAL_SPAN = 0.15  # of the scan: specks and the whole body have clear edges too, and are seldom meant
_SMALL_WEIGHT, _LARGE_WEIGHT = 1.2, 0.6
_ODDNESS_WEIGHT = 2.0
_SIDEDNESS_WEIGHT = 1.0
_SIDED = (0.6, 0.9)


def candidates(windows: Windows, least_mm: float = 0.0) -> list[Estimate]:
    """An estimate from each size of window that holds the marks on the object, and is at least so wide."""
    spacing, marked = windows.spacing, Box.of_points(windows.inside)
    low, high = np.array(windows.field_of_view)
    widest_mm = float(((high - low) * spacing).max())
    least_mm = max(
        least_mm,
        _SMALLEST_VOXELS * spacing.prod() ** (1 / len(spacing)),
        _SMALLEST_SHARE * widest_mm,
        _AROUND_MARKS * (spacing * marked.shape).max(),
    )

    def estimate(side_mm: float) -> Estimate:
        sides = np.minimum(side_mm / spacing, high - low)
        window = windows.centred(np.clip(np.mean(marked, axis=0), low + sides / 2, high - sides / 2), sides)
        found = windows.predict(window).marked_pieces(windows.inside)
        return windows.again(found)

    sizes = 1 + max(int(math.log(widest_mm / least_mm, _GROWTH)), 0)
    return map_threads(estimate, widest_mm / _GROWTH ** np.arange(sizes))


def log_odds(windows: Windows, estimate: Estimate, mark: np.ndarray, before: Field | None = None) -> float:
    """How likely it is that ``mark`` was meant to turn the mask ``before``, or none, into ``estimate``."""
    if not estimate.voxels:
        return -1e3
    low, high = estimate.bounds()
    size = math.log(np.sort((high - low) / windows.array.shape)[-2] / _USUAL_SPAN)
    oddness, sidedness = _appearance(windows, estimate, mark)
    return float(
        -_DICE_WEIGHT * math.log(1.02 - estimate.expected_dice)
        - _SPILL_WEIGHT * windows.spill(estimate).max()
        + _DEPTH_WEIGHT * min(centrality(windows, estimate, mark, before), _DEEP[before is not None])
        - max(-_SMALL_WEIGHT * size, _LARGE_WEIGHT * size)
        - _ODDNESS_WEIGHT * oddness * (before is None)
        + _SIDEDNESS_WEIGHT * sidedness * (size > -0.4)
    )


def likeliest(estimates: list[Estimate], odds: list[float]) -> Estimate:
    """The estimate with the highest expected Dice, were each of them true as often as its odds say."""
    chances = np.exp(np.subtract(odds, max(odds)))
    likely = [(estimates[number], chances[number]) for number in np.flatnonzero(chances > 0.1)]
    return max(likely, key=lambda own: sum(chance * own[0].dice(other) for other, chance in likely))[0]


def _appearance(windows: Windows, estimate: Estimate, mark: np.ndarray) -> tuple[float, float]:
    """Two signs that tell a faint lesion from the organ around it, and from a patch of noise.

    The first is how unlike the object its intensity at ``mark`` is. The second, from 0 to 1, is how nearly
    its surroundings are all brighter or all darker.
    """
    mask = estimate.values > 0
    radius = ball_radius(count(mask), mask.ndim)
    smooth = blur(estimate.image, max(0.1 * radius, 0.7))
    lower, median, upper = quantiles(smooth[mask], 0.25, 0.5, 0.75)
    marked = smooth[cells(mark, estimate.box, mask.shape)]
    oddness = math.log1p(abs(marked.mean() - median) / (upper - lower + 1e-3)) if len(marked) else 0.0
    near = blur(mask, 0.15 * radius + 0.5)
    around = smooth[~mask & (near > 0.02) & (near < 0.35)]
    return oddness, float(
        np.interp(abs(np.sign(around - median).sum()) / max(len(around), 1), _SIDED, (0, 1))
    )


def centrality(windows: Windows, estimate: Field, mark: np.ndarray, before: Field | None) -> float:
    """The depth of ``mark`` in what would change, over the greatest. People mark the middle of an error."""
    box = estimate.box.joined(before.box) if before else estimate.box
    shape = (_DEPTH_VOXELS[len(box.shape)],) * len(box.shape)
    changed = estimate.on(box, shape, -1) > 0
    if before:
        changed ^= before.on(box, shape) > 0.5
    depths = distance_to(np.pad(~changed, 1, constant_values=True), windows.spacing * box.shape / shape)
    return float(depths[np.pad(cells(mark, box, shape), 1)].max(initial=0) / (depths.max() or 1))
