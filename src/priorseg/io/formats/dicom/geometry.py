"""From the positions of frames to a grid, with a message for each way in which that can fail."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from types import NoneType
from typing import Any

import numpy as np

from priorseg.errors import InputError, NeedsChoice
from priorseg.image.grid import LPS_TO_RAS, Grid
from priorseg.image.units import sized
from priorseg.io.formats.dicom.frames import Frame
from priorseg.io.formats.dicom.header import Header
from priorseg.io.limits import check_size

SAME_PLACE_MM = 0.01
_EVEN = 0.1  # of a step: how far a slice may lie from its place, since positions are rounded
WIDEST_BRIDGE = 4.5  # in steps: labels are carried across a few missing slices, and not across more


ImageKey = tuple[str, int]
"""How other files refer to a picture: its file's UID, and its number from 1 among several, else 0."""


@dataclass(frozen=True, eq=False)
class Source:
    """The DICOM behind a grid, for files that must refer to it. ``places`` are its frames' slice indices.

    ``volumes`` says which volume of the series each picture is in, and ``volume`` which of them this is.
    """

    headers: list[Header]
    frames: list[Frame]
    places: np.ndarray
    volumes: dict[ImageKey, int]
    volume: int

    def __reduce__(self) -> tuple[Any, ...]:
        """Headers and paths name the patient, so a pickle has None in their place."""
        return NoneType, ()

    def __deepcopy__(self, memo: object) -> Source:
        return self

    def stand_ins(self) -> np.ndarray:
        """For each slice of the grid, the slice that holds its labels: itself, unless it was interpolated."""
        slices = np.arange(round(self.places[-1]) + 1)
        after = np.searchsorted(self.places, slices).clip(0, len(self.places) - 1)
        before = (after - 1).clip(0)
        low, high = self.places[before], self.places[after]
        nearest = np.rint(np.where(slices - low <= high - slices, low, high)).astype(int)
        return np.where(high - low < WIDEST_BRIDGE, nearest, slices)


def is_resampled(grid: Grid) -> bool:
    """Whether the grid's slices were interpolated between unevenly spaced frames."""
    source = grid.header
    return isinstance(source, Source) and not np.array_equal(source.places, np.arange(len(source.places)))


def image_key(header: Header, frame: Frame) -> ImageKey:
    return header.instance, frame.number + 1 if header.count > 1 else 0


def heights(frames: Sequence[Frame]) -> np.ndarray:
    if not frames[0].position:
        return np.array([frame.level for frame in frames], float)
    return np.asarray(np.array([frame.position for frame in frames]) @ frames[0].normal)


def is_even(levels: np.ndarray) -> bool:
    """Whether two or more different heights, in any order, are one step apart each."""
    ordered = np.sort(levels) - levels.min()
    return bool(np.abs(ordered / ordered[-1] * (len(levels) - 1) - np.arange(len(levels))).max() <= _EVEN)


def unplaced_grid(header: Header, frames: Sequence[Frame]) -> Grid:
    """The grid of one file's ordered frames, which have no position."""
    first, levels = frames[0], heights(frames)
    gap = header.length_mm("SpacingBetweenSlices", "SliceThickness")
    if len(frames) > 1 and not is_even(levels):
        raise InputError("Its slices are unevenly spaced, and have no positions. Export it as single slices.")
    if len(frames) > 1 and header.numbers("SliceLocationVector"):
        gap = np.ptp(levels) / (len(levels) - 1)
    height, width = (*header.numbers("PixelAspectRatio"), 0, 0)[:2]
    shape = (*first.shape, len(frames)) if len(frames) > 1 else first.shape
    return sized(
        shape, first.spacing and (*first.spacing, gap), height / width if min(height, width) > 0 else 1
    )


def grid_at(first: Frame, step: np.ndarray, slices: int | None) -> Grid:
    """The grid that starts at a frame and advances by ``step``, shear and all. With no ``slices``, in 2-D."""
    shape = (*first.shape, slices) if slices else first.shape
    check_size(shape)
    grid = Grid.from_steps(shape, np.vstack([first.steps, step]), first.position, LPS_TO_RAS)
    return grid if first.spacing else replace(grid, calibrated=False)


def stack_grid(frames: Sequence[Frame], resample: bool) -> tuple[Grid, np.ndarray]:
    """An even grid through two or more ordered frames, and the slice index of each of them on it."""
    levels, positions = heights(frames), np.array([frame.position for frame in frames])
    gaps, span, reach = np.diff(levels), levels[-1] - levels[0], positions[-1] - positions[0]
    share = (levels - levels[0]) / span
    sideways = np.linalg.norm(positions - positions[0] - np.outer(share, reach), axis=1)
    if sideways.max() > min(frames[0].spacing or (1,)) / 2:
        raise InputError(
            f"Slice {sideways.argmax() + 1} lies {sideways.max():.1f} mm to the side of the others, so the "
            "files are not one stack. Keep those of one acquisition."
        )
    places = np.arange(len(frames), dtype=float)
    if not is_even(levels):
        usual = np.sort(gaps)[(len(gaps) - 1) // 2]
        if not resample:
            question = "Slices are missing or unevenly spaced."
            raise NeedsChoice(_uneven(gaps, usual), question, "resample", {"Interpolate them": True})
        places = share * round(span / usual)
    return grid_at(frames[0], reach / round(places[-1]), round(places[-1]) + 1), places


def _uneven(gaps: np.ndarray, usual: float) -> str:
    odd, steps = int(np.abs(gaps - usual).argmax()), gaps / usual
    if np.abs(steps - np.rint(steps)).max() < _EVEN and 0 < 2 * np.count_nonzero(steps > 1.5) <= len(gaps):
        return (
            f"Slices {odd + 1} and {odd + 2} are {round(gaps[odd], 2)} mm apart "
            f"and the others {round(usual, 2)} mm. "
            "A file may be missing; restore it, or resample the series."
        )
    return (
        f"Its slices are unevenly spaced, from {round(gaps.min(), 2)} to {round(gaps.max(), 2)} mm apart. "
        "Resample them onto an even grid."
    )


def thickness_mm(grid: Grid) -> float:
    """From one slice to the next along their normal, which is less than the step of a tilted stack."""
    return 1000 * grid.voxel_ml / (grid.spacing[0] * grid.spacing[1])
