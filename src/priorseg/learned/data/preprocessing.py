"""A scan as a model sees it: turned like the training scans, in millimetres, with intensities from 0 to 1."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from priorseg.errors import InputError
from priorseg.image.grid import Grid, by
from priorseg.image.image import Image
from priorseg.image.lattice import Lattice, resample
from priorseg.image.orient import array_on, turned_like
from priorseg.intensity.histogram import quantiles, sample

_HEADROOM = 0.15  # above the bright end of a scan, as a share of its range
_LEAST_IN_WINDOW = 0.02
_SAMPLES_A_VOXEL = 3  # along each axis, when shrinking
_MOST_VOXELS = {2: 2**22, 3: 2**24}  # that a smaller scan is enlarged to


@dataclass(frozen=True)
class Scan:
    """Aligned channels on ``lattice``. Each runs from 0 to 1 between its row of ``windows``.

    ``sideways`` is the axis that runs between the patient's left and right.
    """

    channels: Sequence[np.ndarray]
    lattice: Lattice
    windows: np.ndarray
    sideways: int = 0

    def rotated(self, turns: int) -> Scan:
        """The scan after so many quarter turns in the plane of its first two axes."""
        channels, spacing = (
            [np.rot90(channel, turns) for channel in self.channels],
            self.lattice.spacing.copy(),
        )
        spacing[:2] = np.roll(spacing[:2], turns)
        return Scan(
            channels, Lattice(channels[0].shape, self.lattice.low, spacing), self.windows, self.sideways
        )

    def mirrored(self) -> Scan:
        return replace(self, channels=[np.flip(channel, self.sideways) for channel in self.channels])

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

    def on(self, target: Lattice) -> np.ndarray:
        """The channels on ``target``, stacked. NaN and infinite voxels count as dark."""
        box = self.lattice.box_over(target.low - self.lattice.spacing, target.high + self.lattice.spacing)
        part = self.lattice.part(box)
        strides = np.clip(target.spacing / part.spacing // _SAMPLES_A_VOXEL, 1, part.shape).astype(int)
        # The samples are centred in the block, so that a flipped scan gives the same ones.
        first = (np.subtract(part.shape, 1) % strides) // 2
        values = []
        for channel, (low, high) in zip(self.channels, self.windows, strict=True):
            samples = channel[box.slices][tuple(map(slice, first, part.shape, strides))]
            scaled = np.subtract(samples, low, dtype=np.float32)
            scaled *= np.float32(1 / (high - low))
            if samples.dtype.kind == "f":
                scaled[~np.isfinite(scaled)] = 0
            source = Lattice(
                samples.shape, part.low + (first + 0.5 - strides / 2) * part.spacing, strides * part.spacing
            )
            values.append(resample(scaled.clip(0, 1, out=scaled), source, target))
        return np.array(values)


@dataclass(frozen=True)
class Convention:
    """How a model reads scans.

    ``axes`` is the affine of the first training scan, less its position. ``window`` holds the Hounsfield
    units that become 0 and 1, a row a channel; without it, each scan is scaled by its own intensities.
    ``modality`` is that of the training scans, if they all state the same.
    """

    ndim: int
    channels: int
    axes: np.ndarray
    window: np.ndarray | None
    modality: str | None

    @property
    def intensity(self) -> str:
        return "relative" if self.window is None else "hu"

    def turned(self, image: Image) -> tuple[np.ndarray, Lattice]:
        """A view of the image with the model's axes. One with no position is taken to have them already."""
        if image.grid.placed:
            image = turned_like(image, Grid((1, 1, 1), self.axes))
        array, spacing = (
            image.array.squeeze(),
            np.compress(np.array(image.grid.shape) > 1, image.grid.spacing),
        )
        if array.ndim != self.ndim:
            raise InputError(
                f"Expected a {self.ndim}-D scan, like the model's training scans, got a {array.ndim}-D one."
            )
        return array, Lattice(array.shape, np.zeros(self.ndim), spacing)

    def to_mm(self, grid: Grid, source: Grid) -> np.ndarray:
        """The homogeneous matrix from indices of ``source`` to millimetres of ``grid``, once turned."""
        # Only the geometry is turned here: the voxels are one broadcast zero.
        image = Image(np.broadcast_to(np.uint8(0), grid.shape), grid=grid)
        turned = turned_like(image, Grid((1, 1, 1), self.axes)).grid if grid.placed else grid
        to_index = (np.linalg.inv(turned.affine) @ source.affine)[
            [*np.flatnonzero(np.array(turned.shape) > 1), 3]
        ]
        return np.asarray(self.turned(image)[1].to_mm @ to_index[:, [*range(grid.ndim), 3]])

    def scan(self, images: Sequence[Image]) -> Scan:
        if len(images) != self.channels:
            raise InputError(
                f"Expected {self.channels} channel(s), like the model's training scans, got {len(images)}."
            )
        first = images[0]
        aligned = [
            first.with_array(array_on(first.grid, image, f"channel {n}")) for n, image in enumerate(images)
        ]
        arrays, lattices = zip(*map(self.turned, aligned), strict=True)
        own = np.array([own_window(array) for array in arrays])
        sideways = min(Grid((1, 1, 1), self.axes).world_axes.index(0), self.ndim - 1)
        return Scan(arrays, lattices[0], own if self.window is None else self.window, sideways)

    def strangeness(self, images: Sequence[Image]) -> str:
        """Why a scan is not of the kind that the model knows, or "" if nothing says so."""
        modality = images[0].modality
        if modality and self.modality and modality != self.modality:
            return f"The scan is {modality}, and the model learned from {self.modality}."
        for image, (low, high) in zip(images, () if self.window is None else self.window, strict=False):
            values = sample(image.array)
            if np.mean((values > low) & (values < high)) < _LEAST_IN_WINDOW or low < 0 < values.min():
                return "The scan does not seem to be in Hounsfield units, as the training scans were."
        return ""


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
