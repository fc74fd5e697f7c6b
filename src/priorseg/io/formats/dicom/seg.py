"""Reading DICOM-SEG."""

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np
from pydicom import Dataset

from priorseg.errors import InputError
from priorseg.image.coding import Coding
from priorseg.image.field import Field
from priorseg.image.grid import Grid
from priorseg.image.units import sized
from priorseg.io.formats.dicom.attributes import items, number, text
from priorseg.io.formats.dicom.derived import (
    bridged,
    check_belongs,
    codes,
    of_this_volume,
    value_and_name,
    was_drawn_on,
)
from priorseg.io.formats.dicom.frames import Frame
from priorseg.io.formats.dicom.geometry import SAME_PLACE_MM, grid_at, heights, is_resampled, thickness_mm
from priorseg.io.formats.dicom.header import Header
from priorseg.io.formats.dicom.pixels import decoded
from priorseg.segments import Segment, Segments, moved, shown

_THICKER = 1.25  # frames this many times as thick as a scan's slices came from another reconstruction


def read(header: Header) -> Segments:
    if "PixelData" not in header.dataset:
        raise EOFError("the file ends before its pixels")
    frames, segments = _Frames(header), []
    listed = {number(each, "SegmentNumber"): each for each in items(header.dataset, "SegmentSequence")}
    for key in dict.fromkeys([*listed, *frames.owners]):
        if key:
            each = listed.get(key, Dataset())
            value, name = value_and_name(key, text(each, "SegmentLabel"), text(each, "SegmentDescription"))
            segments.append(
                Segment(value, name, partial(frames.draw, key, shown(value, name)), _coding(each))
            )
    return Segments.listed(segments, frames.grid)


class _Frames:
    """The frames of a SEG, and the grid that they make up on their own."""

    def __init__(self, header: Header) -> None:
        self.header, self.frames, self.kind = header, header.frames, header.text("SegmentationType")
        first, lone = self.frames[0], len(items(header.dataset, "SegmentSequence")) == 1
        self.grid = _own_grid(header, self.frames) if first.position else sized(first.shape, first.spacing)
        stated = [header.numbers("ReferencedSegmentNumber", frame.number) for frame in self.frames]
        self.owners = [int(each[0]) if each else int(lone and self.kind != "LABELMAP") for each in stated]
        if self.kind != "LABELMAP" and not all(self.owners):
            raise ValueError("a frame does not say which segment it shows")

    def draw(self, key: int, name: str, target: Grid) -> Field | None:
        check_belongs(self.header, self.header.text("FrameOfReferenceUID"), target)
        own = [frame for frame in self.frames if self.kind == "LABELMAP" or self.owners[frame.number] == key]
        own = [frame for frame in own if self._picture(frame, key).any()]
        shown_here = of_this_volume(own, map(self._references, own), target)
        if len({frame.position for frame in shown_here}) < len(shown_here):
            raise InputError(
                f"{name} has several frames in one place, as for the phases of a cine. "
                "Read it on one volume of its series.",
                "reference",
            )
        grid, slices = self._slices(target := target.in_itk)
        mask = np.zeros((*grid.shape, 1)[:3], bool, "F")
        for frame in shown_here:
            mask[..., slices[frame.number]] |= self._picture(frame, key).T
        return bridged(moved(Field.around(mask.reshape(grid.shape)), grid, target, name), target)

    @cached_property
    def _pixels(self) -> np.ndarray:
        return decoded(self.header).reshape(len(self.frames), *self.frames[0].shape[::-1])

    def _picture(self, frame: Frame, key: int) -> np.ndarray:
        pixels = self._pixels[frame.number]
        # A fraction counts from one half up.
        most = number(self.header.dataset, "MaximumFractionalValue", 255) if self.kind == "FRACTIONAL" else 1
        return np.asarray(pixels == key if self.kind == "LABELMAP" else pixels >= (most + 1) // 2)

    def _references(self, frame: Frame) -> Sequence[Dataset]:
        groups = self.header.per_frame
        return items(groups[frame.number], "DerivationImageSequence", "SourceImageSequence") if groups else ()

    def _slices(self, target: Grid) -> tuple[Grid, np.ndarray]:
        """The grid to draw on, and the slice of it that each frame is."""
        if not self.frames[0].position:
            return self.grid, np.zeros(len(self.frames), int)
        # Empty frames are left out of a SEG, so its own scan knows best how thick the others are.
        is_own = was_drawn_on(target, self.header, self._references(self.frames[0]))
        step = _stated_step(self.header, self.frames)
        for grid in [target] * (is_own or step < _THICKER * thickness_mm(target)) + [self.grid]:
            if (slices := _slices_on(grid, self.frames)) is not None:
                return grid, slices
        raise _no_stack()


def _coding(segment: Dataset) -> Coding:
    plain, algorithm = (
        Coding(),
        (*items(segment, "SegmentationAlgorithmIdentificationSequence"), Dataset())[0],
    )
    return Coding(
        (*codes(segment, "SegmentedPropertyCategoryCodeSequence"), plain.category)[0],
        (*codes(segment, "SegmentedPropertyTypeCodeSequence"), plain.kind)[0],
        codes(segment, "SegmentedPropertyTypeCodeSequence", "SegmentedPropertyTypeModifierCodeSequence"),
        codes(segment, "AnatomicRegionSequence"),
        text(segment, "SegmentAlgorithmType"),
        text(segment, "SegmentAlgorithmName") or text(algorithm, "AlgorithmName"),
        (*codes(algorithm, "AlgorithmFamilyCodeSequence"), None)[0],
        text(algorithm, "AlgorithmVersion"),
    )


def _slices_on(grid: Grid, frames: list[Frame]) -> np.ndarray | None:
    """The slice of ``grid`` that each frame is, or None if the frames are not its slices."""
    first = frames[0]
    found = grid.to_index([frame.position for frame in frames], "lps")
    across = grid.to_index(first.position + first.steps * np.reshape(first.shape, (2, 1)), "lps") - found[0]
    slices = np.rint(found[:, 2]).astype(int)
    fits = (
        grid.placed
        and first.shape == grid.shape[:2]
        and np.abs(across - np.eye(2, 3) * (*first.shape, 1)).max() < 0.5
        and np.abs(found[:, :2]).max() < 0.5
        and (is_resampled(grid) or np.abs(found[:, 2] - slices).max() < 0.25)
        and 0 <= slices.min() <= slices.max() < (*grid.shape, 1)[2]
    )
    return slices if fits else None


def _gaps(frames: list[Frame]) -> np.ndarray:
    gaps = np.diff(np.sort(heights(frames)))
    return np.asarray(gaps[gaps > SAME_PLACE_MM])


def _stated_step(header: Header, frames: list[Frame]) -> float:
    """How far apart the slices were: as stated, or by a gap that repeats, or as they were thick. Else 0."""
    gaps = _gaps(frames)
    least = float(gaps.min()) if len(gaps) else np.inf
    repeated = least if np.count_nonzero(gaps < 1.1 * least) > 1 else 0
    return min(
        header.length_mm("SpacingBetweenSlices") or repeated or header.length_mm("SliceThickness"), least
    )


def _own_grid(header: Header, frames: list[Frame]) -> Grid:
    """The coarsest even stack that has a slice at every frame, at the stated spacing if that fits."""
    levels, gaps, stated = heights(frames), _gaps(frames), _stated_step(header, frames)
    first, last = frames[levels.argmin()], frames[levels.argmax()]
    if not len(gaps):
        return grid_at(first, first.normal * (stated or 1), 1)
    for step in filter(None, [stated, *(gaps.min() / parts for parts in range(1, 9))]):
        count = max(round(np.ptp(levels) / step), 1)
        grid = grid_at(first, np.subtract(last.position, first.position) / count, count + 1)
        if _slices_on(grid, frames) is not None:
            return grid
    raise _no_stack()


def _no_stack() -> InputError:
    return InputError("Its frames do not lie on one stack of slices. Export it again from its scan.")
