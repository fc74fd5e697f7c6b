"""Finding how large the marked object is: estimate it in windows of every size, and take the likeliest."""

import math

import numpy as np

from priorseg.guided.auto import ranking, signs
from priorseg.guided.auto.windows import Estimate, Windows
from priorseg.image.box import Box
from priorseg.image.field import Field
from priorseg.parallel import map_threads

_GROWTH = 1.5  # from one window to the next
_SMALLEST_VOXELS = 14  # across a window
_SMALLEST_SHARE = 1 / 45  # of the scan's width, so that a finer scan takes no longer
_AROUND_MARKS = 1.2
_NEGLIGIBLE = 0.1  # of the highest probability
_ROUGH_WEIGHT = 6.0  # logits for the Dice with a rough mask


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


def likeliest(
    windows: Windows, estimates: list[Estimate], mark: np.ndarray,
    before: Field | None = None, rough: Field | None = None,
) -> Estimate:  # fmt: skip
    """The estimate that ``mark`` most likely asks for. Given a mask ``before``, the first mends that."""
    found = [each for each in estimates if each.voxels]
    if not found:
        return estimates[0]
    rows = map_threads(lambda each: signs.at_mark(each, windows, mark, before), found)
    sizes = np.array([each.voxels for each in found])
    for row, each in zip(rows, found, strict=True):
        # They all hold the marks, so their sizes tell well enough how far they overlap.
        row["agreement"] = float(np.mean(2 * np.minimum(each.voxels, sizes) / (each.voxels + sizes)))
        if before:
            row["mends"] = float(each is estimates[0])
    logits = ranking.logits("later mark" if before else "first mark", found, rows)
    if rough:
        logits += [_ROUGH_WEIGHT * each.dice(rough) for each in found]
    odds = np.exp(logits - logits.max())
    likely = [(found[number], odds[number]) for number in np.flatnonzero(odds > _NEGLIGIBLE)]
    # The one that is nearest to all the likely ones has a higher expected Dice than the likeliest.
    return max(likely, key=lambda own: sum(weight * own[0].dice(other) for other, weight in likely))[0]
