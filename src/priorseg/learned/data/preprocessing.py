"""A scan as a model sees it: on the axes of the training scans, in millimetres, with values from 0 to 1."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from priorseg.errors import InputError
from priorseg.image.grid import Grid, by
from priorseg.image.image import Image
from priorseg.image.lattice import Lattice, resample
from priorseg.image.orient import aligned
from priorseg.intensity.histogram import quantiles, sample
from priorseg.learned.data.transform import Transform

_HEADROOM = 0.15  # above the bright end of a scan, as a share of its range
_SAMPLES_A_VOXEL = 3  # along each axis, when shrinking
_MOST_VOXELS = {2: 2**22, 3: 2**24}  # that a smaller scan is enlarged to


@dataclass(frozen=True)
class Channels:
    """Arrays on ``lattice``. Each runs from 0 to 1 between its row of ``windows``."""

    arrays: Sequence[np.ndarray]
    lattice: Lattice
    windows: np.ndarray

    def on(self, target: Lattice) -> np.ndarray:
        """The channels on ``target``, stacked. NaN and infinite voxels count as dark."""
        box = self.lattice.box_over(target.low - self.lattice.spacing, target.high + self.lattice.spacing)
        part = self.lattice.part(box)
        strides = np.clip(target.spacing / part.spacing // _SAMPLES_A_VOXEL, 1, part.shape).astype(int)
        # The samples are centred in the block, so that a flipped scan gives the same ones.
        first = (np.subtract(part.shape, 1) % strides) // 2
        corner = part.low + (first + 0.5 - strides / 2) * part.spacing
        values = []
        for array, (low, high) in zip(self.arrays, self.windows, strict=True):
            samples = array[box.slices][tuple(map(slice, first, part.shape, strides))]
            scaled = np.subtract(samples, low, dtype=np.float32)
            scaled *= np.float32(1 / (high - low))
            if samples.dtype.kind == "f":
                scaled[~np.isfinite(scaled)] = 0
            source = Lattice(samples.shape, corner, strides * part.spacing)
            values.append(resample(scaled.clip(0, 1, out=scaled), source, target))
        return np.array(values)


@dataclass(frozen=True)
class Scan(Channels):
    """The channels that ``transform`` makes of ``originals``, which lie on the scan's own grid."""

    originals: Sequence[np.ndarray]
    transform: Transform

    def reoriented(self, mirrored: bool, turns: int) -> Scan:
        transform = replace(self.transform, mirrored=mirrored, turns=turns)
        arrays = [transform.forward(each) for each in self.originals]
        return Scan(arrays, transform.lattice, self.windows, self.originals, transform)

    def lattice_at(self, spacing: np.ndarray) -> Lattice:
        """The whole scan at a model's spacing. It is refused if its header alone would make it huge."""
        lattice = self.lattice.respaced(spacing)
        if math.prod(lattice.shape) > max(_MOST_VOXELS[len(spacing)], math.prod(self.lattice.shape)):
            raise InputError(
                f"The scan is far larger than those that the model learned from: {by(self.lattice.shape)} "
                f"voxels would become {by(lattice.shape)}. "
                "Check the units in its header, or give its spacing.",
                "spacing",
            )
        return lattice


@dataclass(frozen=True)
class Preprocessing:
    """How a model reads scans.

    ``axes`` is the affine of the first training scan, less its position. ``window`` holds the Hounsfield
    units that become 0 and 1, a row a channel; without it, each scan is scaled by its own intensities.
    ``modality`` is that of the training scans, if they all state the same.
    """

    ndim: int
    channels: int
    axes: np.ndarray
    window: np.ndarray | None = None
    modality: str | None = None

    @property
    def intensity(self) -> str:
        return "relative" if self.window is None else "hu"

    def transform(self, grid: Grid) -> Transform:
        transform = Transform(grid, self.axes)
        if (ndim := len(transform.lattice.shape)) != self.ndim:
            raise InputError(
                f"Expected a {self.ndim}-D scan, like the model's training scans, got a {ndim}-D one."
            )
        return transform

    def apply(self, images: Sequence[Image]) -> Scan:
        if len(images) != self.channels:
            raise InputError(
                f"Expected {self.channels} channel(s), like the model's training scans, got {len(images)}."
            )
        originals = aligned(images)
        transform = self.transform(images[0].grid)
        arrays = [transform.forward(each) for each in originals]
        own = np.array([own_window(each) for each in arrays])  # which also refuses a blank scan
        windows = own if self.window is None else self.window
        return Scan(arrays, transform.lattice, windows, originals, transform)


def own_window(array: np.ndarray) -> tuple[float, float]:
    """The dark and the bright end of a scan, however much of it is air or padding."""
    values = sample(array)
    values = values[np.isfinite(values)]
    if not values.size or values.min() == values.max():
        values = array[np.isfinite(array)]
    if not values.size or values.min() == values.max():
        raise InputError("The scan is constant or all NaN, so it shows nothing. Check the file.")
    (low,), (high,) = quantiles(values, 0.01), quantiles(values[values > values.mean(dtype=np.float64)], 0.99)
    return low, high + _HEADROOM * (high - low) if high > low else low + float(np.ptp(values))
