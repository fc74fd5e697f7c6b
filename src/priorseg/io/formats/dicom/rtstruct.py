"""Reading RT Structure Sets."""

import warnings
from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np
from pydicom import Dataset

from priorseg.errors import InputError
from priorseg.image.coding import Coding
from priorseg.image.field import Field
from priorseg.image.grid import Grid
from priorseg.io.formats.dicom.attributes import items, number, numbers, stored_bytes, text
from priorseg.io.formats.dicom.contours import Rings, as_slabs, drawn, is_across, slabs, slices_of
from priorseg.io.formats.dicom.derived import (
    bridged,
    check_belongs,
    codes,
    of_this_volume,
    value_and_name,
    was_drawn_on,
)
from priorseg.io.formats.dicom.geometry import Source
from priorseg.io.formats.dicom.header import Header
from priorseg.segments import Segment, Segments, shown, warn_of_clipping


def read(header: Header) -> Segments:
    dataset = header.dataset
    if "ROIContourSequence" not in dataset:
        raise EOFError("the file ends before its contours")
    regions = {number(each, "ROINumber"): each for each in items(dataset, "StructureSetROISequence")}
    seen = {number(each, "ReferencedROINumber"): each for each in items(dataset, "RTROIObservationsSequence")}
    contours: dict[int, list[Dataset]] = {key: [] for key in regions}
    for each in items(dataset, "ROIContourSequence"):
        contours.setdefault(number(each, "ReferencedROINumber"), []).extend(items(each, "ContourSequence"))
    structure_set, segments = _StructureSet(header), []
    for key, own in contours.items():
        region = regions.get(key, Dataset())
        value, name = value_and_name(key, text(region, "ROIName"), text(region, "ROIDescription"))
        draw = partial(
            structure_set.draw, shown(value, name), text(region, "ReferencedFrameOfReferenceUID"), own
        )
        segments.append(Segment(value, name, draw, _coding(region, seen.get(key, Dataset())), bool(own)))
    return Segments.listed(segments, None)


class _StructureSet:
    """The contours of a file. Those of all its structures show how far apart their slices were."""

    def __init__(self, header: Header) -> None:
        self.header = header

    def draw(self, name: str, frame_uid: str, contours: Sequence[Dataset], grid: Grid) -> Field | None:
        check_belongs(self.header, frame_uid, grid)
        contours = of_this_volume(contours, (items(each, "ContourImageSequence") for each in contours), grid)
        rings, grid = _rings(contours), grid.in_itk
        if not rings:
            return None
        if not grid.placed:
            raise InputError(
                f"Contours need a scan with a position, and this has none ({grid}). Use their series."
            )
        if len(rings) < len(contours) and any(
            text(each, "ContourGeometricType").startswith("OPEN") for each in contours if not _rings([each])
        ):
            warnings.warn(f"{name} has open contours, which enclose nothing and are left out.", stacklevel=1)
        _check_within(name, grid.to_index(np.concatenate(rings), "lps"), grid)
        xor = text(contours[0], "ContourGeometricType").endswith("XOR")
        found = slices_of(rings, grid)
        if found and (_are_neighbours(found[1]) or self._outlines(grid, found[0], contours[0])):
            return bridged(drawn(*found, grid, xor), grid)
        try:
            return as_slabs(rings, grid, xor, partial(self._slabs, contours[0]))
        except _UnknownThickness:
            if found and self._may_outline(grid, len(found[1])):
                return drawn(*found, grid, xor)
            raise

    def _outlines(self, grid: Grid, axis: int, contour: Dataset) -> bool:
        """Whether the grid is the series that was outlined, or has as many slices as the file lists of it."""
        return was_drawn_on(grid, self.header, items(contour, "ContourImageSequence")) or any(
            len(items(each, "ContourImageSequence")) == (*grid.shape, 1)[axis]
            for each in self.header.outlined
        )

    def _may_outline(self, grid: Grid, planes: int) -> bool:
        """Whether nothing says that contours are of other slices: neither their series, nor a gap."""
        if not isinstance(grid.header, Source):
            return planes == 1
        named = self.header.referenced_series
        return not named or grid.header.headers[0].text("SeriesInstanceUID") in named

    @cached_property
    def _every_ring(self) -> Rings:
        return _rings(items(self.header.dataset, "ROIContourSequence", "ContourSequence"))

    def _slabs(self, contour: Dataset, normal: np.ndarray) -> np.ndarray:
        heights = [np.mean(ring @ normal) for ring in self._every_ring if is_across(ring, normal)]
        found = slabs(heights, abs([*numbers(contour, "ContourSlabThickness"), 0][0]))
        if found is None:
            raise _UnknownThickness(
                "Its contours were drawn on other slices than this scan's, and are too few to show how thick "
                "those were. Read them on the series that they refer to, and place that mask on this scan."
            )
        return found


class _UnknownThickness(InputError):
    """Contours cannot be filled between their planes."""


def _are_neighbours(slices: Sequence[tuple[int, Rings]]) -> bool:
    return len(slices) > 1 and bool((np.diff(sorted(level for level, _ in slices)) == 1).all())


def _check_within(name: str, indices: np.ndarray, grid: Grid) -> None:
    last = np.array((*grid.shape, 1)[:3]) - 1
    low, high = indices.min(axis=0), indices.max(axis=0)
    if (high < -1).any() or (low > last + 1).any():
        raise InputError(
            f"{name} lies outside the scan ({grid}). Use its own series, or choose other structures.",
            "labels",
        )
    if (low < -0.99).any() or (high > last + 0.99).any():
        warn_of_clipping(name)


def _rings(contours: Sequence[Dataset]) -> list[np.ndarray]:
    """The points of the contours that enclose something. Some programs call open what they close by hand."""
    rings = []
    for contour in contours:
        # Parsed from the stored text, which is many times quicker than a Python object for each number.
        if stored := stored_bytes(contour, "ContourData").strip(b" \0"):
            points = np.fromiter(map(float, stored.split(b"\\")), float).reshape(-1, 3)
            kind = text(contour, "ContourGeometricType")
            is_loop = kind == "OPEN_PLANAR" and len(points) > 3 and (points[0] == points[-1]).all()
            if kind.startswith("CLOSED") or is_loop:
                rings.append(points)
    return rings


def _coding(region: Dataset, observation: Dataset) -> Coding:
    plain = Coding()
    return Coding(
        (*codes(observation, "SegmentedPropertyCategoryCodeSequence"), plain.category)[0],
        (*codes(observation, "RTROIIdentificationCodeSequence"), plain.kind)[0],
        algorithm_type=text(region, "ROIGenerationAlgorithm"),
        algorithm=text(region, "ROIGenerationDescription"),
        family=None,
        role=text(observation, "RTROIInterpretedType"),
    )
