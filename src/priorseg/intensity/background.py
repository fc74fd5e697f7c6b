"""The constant background around a scan: zeros after skull stripping, or padding."""

import numpy as np
from scipy import ndimage

from priorseg.image.labels import count, main_pieces
from priorseg.intensity.histogram import quantiles, sample

_MOST, _SOME = 0.7, 0.2  # shares of the voxels that line a region
_EQUAL = 1e-3  # of the range of intensities
_FAINT, _CLEAR = 0.1, 0.2  # of the body's contrast with the background
_DARKEST_TISSUE = 0.05  # a quantile
_HALO_VOXELS = 3
_LINED = 200_000  # voxels that are enough to find a lining


def foreground(array: np.ndarray) -> np.ndarray:
    """The finite voxels, less a constant background and the halo that interpolation leaves in it.

    Resampling pads a scan with a value of its own, so one background may lie within another.
    """
    finite = np.isfinite(array) if array.dtype.kind == "f" else np.ones_like(array, bool)
    values = sample(array)[sample(finite)]
    tolerance = _EQUAL * float(np.ptp(quantiles(values, 0.001, 0.999))) if values.size else 0.0
    level, share = _commonest(edges(array), tolerance)
    if share < _SOME:
        return finite
    kept = finite & (array != level)
    inner, inner_share = _commonest(lining(array, kept), tolerance)
    if inner_share >= _MOST and _is_second_background(array, kept, level, inner, tolerance):
        level, kept = inner, kept & (array != inner)
    elif share < _MOST or np.isnan(level):
        return finite
    return _without_halo(array, kept, level, tolerance)


def edges(array: np.ndarray) -> np.ndarray:
    """The voxels on the lines that join the array's corners. Its faces may well cut the body."""
    ends = [0, -1]
    lines = (np.moveaxis(array, axis, -1)[np.ix_(*[ends] * (array.ndim - 1))] for axis in range(array.ndim))
    return np.concatenate([line.ravel() for line in lines])


def lining(array: np.ndarray, region: np.ndarray) -> np.ndarray:
    """A sample of the values in ``region`` that lie next to the rest."""
    found, lines = [], (slice(None, None, max(round((array.size / _LINED) ** 0.5), 1)),) * array.ndim
    for axis in range(array.ndim):
        low, high = ((*lines[:axis], part, *lines[axis + 1 :]) for part in (slice(-1), slice(1, None)))
        found += [array[own][region[own] > region[other]] for own, other in ((low, high), (high, low))]
    return np.concatenate(found)


def _commonest(values: np.ndarray, tolerance: float) -> tuple[float, float]:
    """The value that most are near to, which may be NaN, and their share."""
    ordered = np.sort(values[np.isfinite(values)]).astype(np.float64)
    near = np.searchsorted(ordered, ordered + tolerance, "right") - np.arange(len(ordered))
    if (unknown := len(values) - len(ordered)) >= near.max(initial=0):
        return np.nan, unknown / max(len(values), 1)
    return float(ordered[near.argmax() + near.max() // 2]), near.max() / len(values)


def _is_second_background(
    array: np.ndarray, kept: np.ndarray, outer: float, inner: float, tolerance: float
) -> bool:
    """A constant layer is no tissue if the rest has noise, or if it is zero within NaN."""
    if abs(inner - outer) <= tolerance:
        return False
    rest = array[kept & ((array < inner - tolerance) | (array > inner + tolerance))].astype(np.float64)
    is_stripped = np.isnan(outer) and abs(inner) <= tolerance
    return len(rest) > 1 and bool(is_stripped or np.median(np.abs(np.diff(rest))) > tolerance)


def _without_halo(array: np.ndarray, kept: np.ndarray, level: float, tolerance: float) -> np.ndarray:
    """Cut a blurred or ringing border halfway up to the darkest tissue, which keeps the body's volume."""
    some, border = (
        np.abs(each.astype(np.float64) - level) for each in (sample(array)[sample(kept)], lining(array, kept))
    )
    if not ((some > tolerance).any() and border.size):
        return kept
    (contrast,) = quantiles(some[some > tolerance], 0.95)
    if np.mean(border < _FAINT * contrast) < _SOME:
        return kept
    offsets = np.where(kept, array, level).astype(np.float32) - np.float32(level)
    body = np.abs(offsets) > _CLEAR * contrast
    far = ~ndimage.maximum_filter(body, 2 * _HALO_VOXELS + 1)
    if count(np.abs(offsets[far]) > 10 * tolerance) > _SOME * count(body):  # noisy air, and no halo
        return kept
    core = offsets[ndimage.binary_erosion(body)]
    if not core.size:
        return kept
    low, high = quantiles(sample(core), _DARKEST_TISSUE, 1 - _DARKEST_TISSUE)
    if low > 0 or high < 0:
        halo = offsets < low / 2 if low > 0 else offsets > high / 2
    elif np.mean(border <= tolerance) >= _MOST:  # tissue lies on both sides of the level, as after z-scoring
        halo = np.abs(offsets) < _FAINT * contrast
        halo &= ~ndimage.binary_closing(~halo, iterations=_HALO_VOXELS)
    else:
        return kept
    return np.asarray(kept & ~main_pieces(halo, ~kept))
