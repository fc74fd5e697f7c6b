"""From the positions of frames to a grid, with a message for each way in which that can fail."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from priorseg.errors import InputError, NeedsChoice
from priorseg.image.grid import LPS_TO_RAS, Grid
from priorseg.io.formats.dicom.frames import Frame, Header
from priorseg.io.limits import check_size
from priorseg.io.options import Options

SAME_PLACE_MM = 0.01
_EVEN = 0.1  # of a step: how far a slice may lie from its place, since positions are rounded
_WIDEST_BRIDGE = 4.5  # in steps: labels are carried across a few missing slices, and not across more


class Source(NamedTuple):
    """The DICOM behind a grid, for files that must refer to it. ``places`` are its frames' slice indices."""

    headers: list[Header]
    frames: list[Frame]
    places: np.ndarray

    def stand_ins(self) -> np.ndarray:
        """For each slice of the grid, the slice that holds its labels: itself, unless it was interpolated."""
        slices = np.arange(round(self.places[-1]) + 1)
        after = np.searchsorted(self.places, slices).clip(0, len(self.places) - 1)
        before = (after - 1).clip(0)
        low, high = self.places[before], self.places[after]
        nearest = np.rint(np.where(slices - low <= high - slices, low, high)).astype(int)
        return np.where(high - low < _WIDEST_BRIDGE, nearest, slices)


def is_resampled(grid: Grid) -> bool:
    """Whether the grid's slices were interpolated between unevenly spaced frames."""
    source = grid.header
    return isinstance(source, Source) and not np.array_equal(source.places, np.arange(len(source.places)))


def normal(frame: Frame) -> np.ndarray:
    return np.cross(frame.directions[:3], frame.directions[3:])


def heights(frames: Sequence[Frame]) -> np.ndarray:
    return np.asarray(np.array([frame.position for frame in frames]) @ normal(frames[0]))


def one_volume(frames: Sequence[Frame], moment: Callable[[Frame], Any], options: Options) -> list[Frame]:
    """The frames in order of position. Where every position repeats, ``moment`` sorts them into volumes."""
    levels = heights(frames)
    order = np.argsort(levels, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(levels[order]) > SAME_PLACE_MM) + 1)
    places = [
        sorted((frames[n] for n in group), key=moment) if len(group) > 1 else [frames[group[0]]]
        for group in groups
    ]
    count = min(map(len, places))
    for number, place in enumerate(places, 1):
        if len(place) > count or (count > 1 and len(set(map(moment, place))) < count):
            raise InputError(
                f"Slice {number} is there {len(place)} times, "
                f"in {' and '.join(each.path.name for each in place[:3])}. "
                "Remove the duplicate."
            )
    volume = options.volume_among(count)
    return [place[volume] for place in places]


def grid_at(first: Frame, step: np.ndarray, slices: int | None) -> Grid:
    """The grid that starts at a frame and advances by ``step``, shear and all. With no ``slices``, in 2-D."""
    steps = np.reshape(first.directions, (2, 3)) * np.array(first.spacing)[:, None]
    shape = (*first.shape, slices) if slices else first.shape
    check_size(shape)
    return Grid.from_steps(shape, np.vstack([steps, step]), first.position, LPS_TO_RAS)


def stack_grid(frames: Sequence[Frame], resample: bool) -> tuple[Grid, np.ndarray]:
    """An even grid through two or more ordered frames, and the slice index of each of them on it."""
    levels, positions = heights(frames), np.array([frame.position for frame in frames])
    gaps, span, reach = np.diff(levels), levels[-1] - levels[0], positions[-1] - positions[0]
    share = (levels - levels[0]) / span
    sideways = np.linalg.norm(positions - positions[0] - np.outer(share, reach), axis=1)
    if sideways.max() > min(frames[0].spacing) / 2:
        raise InputError(
            f"Slice {sideways.argmax() + 1} lies {sideways.max():.1f} mm to the side of the others, so the "
            "files are not one stack. Keep those of one acquisition."
        )
    places = np.arange(len(frames), dtype=float)
    if np.abs(share * places[-1] - places).max() > _EVEN:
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
            "A file may be missing; restore it, or pass --resample."
        )
    return (
        f"Its slices are unevenly spaced, from {round(gaps.min(), 2)} to {round(gaps.max(), 2)} mm apart. "
        "Pass --resample to interpolate them onto an even grid."
    )
