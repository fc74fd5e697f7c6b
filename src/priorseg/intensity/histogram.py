"""Intensities as bins: the form in which every classifier and the solver see a scan."""

from dataclasses import dataclass

import numpy as np

from priorseg.errors import InputError
from priorseg.image.filters import blur

_SAMPLE_SIZE = 20_000


@dataclass(frozen=True)
class Histogram:
    """Each voxel's bin, and each bin's intensity and count.

    Voxels that are left out lie in one more bin, numbered ``len(levels)``.
    """

    bins: np.ndarray
    levels: np.ndarray
    counts: np.ndarray

    @property
    def width(self) -> float:
        return float(self.levels[1] - self.levels[0])

    def paint(self, table: np.ndarray, left_out: float = 0) -> np.ndarray:
        """Give each voxel its bin's entry of ``table``."""
        return np.append(table, np.asarray(left_out, table.dtype))[self.bins]


def histogram(values: np.ndarray, usable: np.ndarray, size: int = 256) -> Histogram:
    """Bin the ``usable`` voxels evenly over their robust range. Outliers join the end bins."""
    low, high = robust_range(values if usable.all() else values[usable])
    width = (high - low) / (size - 1) or 1.0
    scaled = (np.where(usable, values, low).clip(low, high) - np.float32(low)) * np.float32(1 / width)
    bins = np.where(usable, scaled + np.float32(0.5), size).astype(np.uint16)
    return Histogram(bins, low + width * np.arange(size), np.bincount(bins.ravel(), minlength=size)[:size])


def robust_range(values: np.ndarray) -> tuple[float, float]:
    """The range of ``values``, less the few that lie far beyond the rest, as metal does."""
    lowest, highest = (float(values.min()), float(values.max())) if values.size else (0.0, 0.0)
    if lowest == highest:
        return lowest, highest
    low, high = quantiles(sample(values), 0.005, 0.995)
    slack = (high - low) / 2 or highest - lowest
    return max(low - slack, lowest), min(high + slack, highest)


def cleaned(values: np.ndarray, like: np.ndarray | None = None) -> np.ndarray:
    """``values`` as float32 from 0 to 1 over the robust range of ``like``, or over their own.

    NaN and infinite voxels take the mean of their neighbours, or 0 where those are no better.
    """
    like = values if like is None else like
    low, high = robust_range(like[np.isfinite(like)] if like.dtype.kind == "f" else like)
    scaled = np.empty(values.shape, np.float32)
    np.subtract(values, low, out=scaled, dtype=np.result_type(values, np.float32))
    scaled *= 1 / (high - low or 1)
    known = np.isfinite(scaled)
    if not known.all():
        scaled[~known] = 0
        scaled = np.where(known, scaled, blur(scaled.clip(0, 1), 1) / (blur(known, 1) + 1e-6))
    return scaled.clip(0, 1, out=scaled)


def quantiles(values: np.ndarray, *shares: float) -> list[float]:
    """The values at these shares of the sorted order. On small arrays, many times faster than NumPy's."""
    ordered = np.sort(values, axis=None)
    return [float(ordered[round(share * (len(ordered) - 1))]) for share in shares]


def sample(values: np.ndarray) -> np.ndarray:
    """Enough of ``values`` to estimate a quantile."""
    step = round((values.size / _SAMPLE_SIZE) ** (1 / values.ndim)) | 1
    return values[(slice(None, None, step),) * values.ndim].ravel()


def check_classes(binned: Histogram, classes: int) -> None:
    """Refuse a number of classes that the intensities cannot fill."""
    if not 2 <= classes <= 255:
        raise InputError(f"Expected 2 to 255 classes, got {classes}.")
    if (distinct := np.count_nonzero(binned.counts)) < classes:
        raise InputError(
            f"The image has only {distinct} distinct intensities here, too few for {classes} classes. "
            f"Ask for {distinct} classes or fewer."
        )
