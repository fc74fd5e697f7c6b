"""Intensities as bins: the form in which every classifier and the solver see a scan."""

from dataclasses import dataclass

import numpy as np

from priorseg.errors import InputError
from priorseg.image.filters import blur
from priorseg.parallel import kernel, map_ranges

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
        table, painted = (
            np.append(table, np.asarray(left_out, table.dtype)),
            np.empty(self.bins.shape, table.dtype),
        )
        bins, flat = self.bins.reshape(-1), painted.reshape(-1)
        map_ranges(
            lambda start, stop: _look_up(table, bins[start:stop], flat[start:stop]), bins.size, bins.size
        )
        return painted


def histogram(values: np.ndarray, usable: np.ndarray, size: int = 256) -> Histogram:
    """Bin the ``usable`` voxels evenly over their robust range. Outliers join the end bins."""
    flat, kept = (
        np.ascontiguousarray(values, np.float32).reshape(-1),
        np.ascontiguousarray(usable).reshape(-1),
    )
    extremes = map_ranges(
        lambda start, stop: _extremes(flat[start:stop], kept[start:stop]), flat.size, flat.size
    )
    some = sample(flat.reshape(values.shape))[sample(usable)]
    low, high = robust_range(np.append(some, [end for ends in extremes for end in ends if np.isfinite(end)]))
    width, bins = (high - low) / (size - 1) or 1.0, np.empty(flat.size, np.uint16)
    counts = map_ranges(
        lambda start, stop: _bin(flat[start:stop], kept[start:stop], low, width, size, bins[start:stop]),
        flat.size,
        flat.size,
    )
    return Histogram(bins.reshape(values.shape), low + width * np.arange(size), np.sum(counts, axis=0))


def class_moments(values: np.ndarray, labels: np.ndarray, classes: int) -> list[tuple[int, float, float]]:
    """The count, mean and standard deviation of float32 ``values`` in each class from 1 up."""
    flat, owners = values.reshape(-1), labels.reshape(-1)
    parts = map_ranges(
        lambda start, stop: _power_sums(flat[start:stop], owners[start:stop], classes), flat.size, flat.size
    )
    counts, sums, squares = np.sum(parts, axis=0)[1:].T
    means = sums / np.maximum(counts, 1)
    spreads = np.sqrt(np.maximum(squares / np.maximum(counts, 1) - means**2, 0))
    return list(zip(counts.astype(int).tolist(), means.tolist(), spreads.tolist(), strict=True))


def overlap(first: np.ndarray, second: np.ndarray) -> float:
    """The area that two histograms share, from 0 to 1. An empty one is like any other."""
    is_empty = not (first.any() and second.any())
    return 1.0 if is_empty else float(np.minimum(first / first.sum(), second / second.sum()).sum())


def robust_range(values: np.ndarray) -> tuple[float, float]:
    """The range of ``values``, less the few that lie far beyond the rest, as metal does."""
    lowest, highest = (float(values.min()), float(values.max())) if values.size else (0.0, 0.0)
    if lowest == highest:
        return lowest, highest
    low, high = quantiles(sample(values), 0.005, 0.995)
    slack = (high - low) / 2 or highest - lowest
    return max(low - slack, lowest), min(high + slack, highest)


def cleaned(values: np.ndarray) -> np.ndarray:
    """``values`` as float32 from 0 to 1 over their robust range.

    NaN and infinite voxels take the mean of their neighbours, or 0 where those are no better.
    """
    low, high = robust_range(values[np.isfinite(values)] if values.dtype.kind == "f" else values)
    scaled = np.empty_like(values, np.float32)  # in their own order: transposing costs more than the rest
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


@kernel
def _extremes(values: np.ndarray, usable: np.ndarray) -> tuple[float, float]:
    low, high = np.inf, -np.inf
    for n in range(len(values)):
        if usable[n] and not low <= values[n] <= high:
            low, high = min(low, values[n]), max(high, values[n])
    return low, high


@kernel
def _bin(
    values: np.ndarray, usable: np.ndarray, low: float, width: float, size: int, bins: np.ndarray
) -> np.ndarray:
    counts = np.zeros(size, np.int64)
    for n in range(len(values)):
        bins[n] = int(min(max((values[n] - low) / width + 0.5, 0.0), size - 1.0)) if usable[n] else size
    for n in range(len(values)):
        if usable[n]:
            counts[bins[n]] += 1
    return counts


@kernel
def _look_up(table: np.ndarray, bins: np.ndarray, painted: np.ndarray) -> None:
    for n in range(len(bins)):
        painted[n] = table[bins[n]]


@kernel
def _power_sums(values: np.ndarray, labels: np.ndarray, classes: int) -> np.ndarray:
    sums = np.zeros((classes + 1, 3))
    for n in range(len(values)):
        if labels[n]:
            value = np.float64(values[n])
            sums[labels[n], 0] += 1
            sums[labels[n], 1] += value
            sums[labels[n], 2] += value * value
    return sums
