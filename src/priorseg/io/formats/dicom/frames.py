"""Where each picture of a DICOM file lies, which each kind of image states in its own way."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from pydicom.datadict import tag_for_keyword

from priorseg.io.formats.dicom.attributes import items, number, numbers
from priorseg.io.formats.dicom.siemens import mosaic_side, mosaic_slices, slice_normal
from priorseg.io.limits import check_size

if TYPE_CHECKING:
    from pathlib import Path

    from priorseg.io.formats.dicom.header import Header

# A radiograph may have several. The first is the one that was corrected to the patient.
_SPACINGS = ("PixelSpacing", "ImagerPixelSpacing", "ImagePlanePixelSpacing", "NominalScannedPixelSpacing")
_TISSUE_IN_CM = {"RegionSpatialFormat": 1, "PhysicalUnitsXDirection": 3, "PhysicalUnitsYDirection": 3}
_IN_TIME = {tag_for_keyword(keyword) for keyword in ("FrameTime", "FrameTimeVector")}


class Frame(NamedTuple):
    """One picture in a file. Lengths are LPS millimetres, and ``spacing`` is along a row, then a column.

    What the file does not state is empty. With no ``position``, frames of one ``level`` show the same slice.
    """

    path: Path
    number: int
    shape: tuple[int, int]
    spacing: tuple[float, ...]
    directions: tuple[float, ...]
    position: tuple[float, ...]
    echo: tuple[float, ...]
    level: float = 0

    @property
    def normal(self) -> np.ndarray:
        return np.cross(self.directions[:3], self.directions[3:])

    @property
    def steps(self) -> np.ndarray:
        """From one pixel to the next, along a row and along a column."""
        return np.reshape(self.directions, (2, 3)) * np.reshape(self.spacing or (1, 1), (2, 1))


def frames_of(header: Header) -> list[Frame]:
    shape, count = (number(header.dataset, "Columns"), number(header.dataset, "Rows")), header.count
    if not all(shape):
        raise ValueError("it states no rows and columns")
    check_size((*shape, count) if count > 1 else shape)
    scanned = _ultrasound_spacing(header)
    frames = [_frame(header, index, shape, scanned) for index in range(count)]
    if count == 1 and frames[0].position:
        return _tiles(header, frames[0]) if "MOSAIC" in header.text("ImageType") else frames
    if header.per_frame and frames[0].position:
        return frames
    levels = _levels(header)
    if header.numbers("SliceVector") and (start := _first_nuclear_slice(header, frames[0])):
        # PS3.3 C.8.4.15: the sign of the spacing says on which side of the first slice the others lie.
        step = (
            start.normal
            * [*filter(None, header.numbers("SpacingBetweenSlices")), header.length_mm("SliceThickness")][0]
        )
        if step.any():
            return [_shifted(start, index, (level - 1) * step) for index, level in enumerate(levels)]
    return [frame._replace(position=(), level=level) for frame, level in zip(frames, levels, strict=True)]


def _frame(header: Header, index: int, shape: tuple[int, int], spacing: tuple[float, ...]) -> Frame:
    for keyword in () if spacing else _SPACINGS:
        if (stated := header.numbers(keyword, index)) and min(stated) > 0:
            spacing = stated[-1], stated[0]
            break
    directions, position = (
        header.numbers(f"Image{part}Patient", index) or header.numbers(f"Image{part}Volume", index)
        for part in ("Orientation", "Position")
    )
    if position and directions and (len(position), len(directions)) != (3, 6):
        raise ValueError("its position or orientation has the wrong number of values")
    echo = header.numbers("EffectiveEchoTime", index) or header.numbers("EchoNumbers") + header.numbers(
        "EchoTime"
    )
    return Frame(header.path, index, shape, spacing, directions, position if any(directions) else (), echo)


def _ultrasound_spacing(header: Header) -> tuple[float, ...]:
    """The scale of the regions that show tissue. Two panes at different depths have no one scale."""
    scales = [
        [abs(10 * cm) for axis in "XY" for cm in numbers(region, f"PhysicalDelta{axis}")]
        for region in items(header.dataset, "SequenceOfUltrasoundRegions")
        if all(number(region, keyword) == code for keyword, code in _TISSUE_IN_CM.items())
    ]
    scales = [scale for scale in scales if len(scale) == 2 and all(scale)]
    return tuple(scales[0]) if scales and np.allclose(scales, scales[0], rtol=0.01) else ()


def _levels(header: Header) -> Sequence[float]:
    """For frames with no position: equal for moments or views of one slice, and rising through a stack."""
    for keyword in "SliceVector", "SliceLocationVector":
        if len(levels := header.numbers(keyword)) == header.count:
            return levels if keyword == "SliceVector" or levels[0] <= levels[-1] else [-mm for mm in levels]
    if header.numbers("InStackPositionNumber"):
        return [header.numbers("InStackPositionNumber", index)[0] for index in range(header.count)]
    pointers = set(header.numbers("FrameIncrementPointer"))
    is_cine = pointers & _IN_TIME or header.length_mm("FrameTime", "CineRate", "FrameTimeVector")
    is_planar = pointers and header.text("Modality") == "NM"
    # Converters name a frame time in stacks too, since the standard wants some increment.
    is_stack = not is_planar and (not is_cine or header.length_mm("SpacingBetweenSlices"))
    return range(header.count) if is_stack else [0] * header.count


def _first_nuclear_slice(header: Header, frame: Frame) -> Frame | None:
    for holder in *items(header.dataset, "DetectorInformationSequence")[:1], header.dataset:
        directions, position = (
            numbers(holder, f"Image{part}Patient") for part in ("Orientation", "Position")
        )
        if position and any(directions):
            return frame._replace(directions=directions, position=position)
    return None


def _tiles(header: Header, mosaic: Frame) -> list[Frame]:
    """The slices of a Siemens mosaic, whose position is that of one large slice with the same centre."""
    count, gap = mosaic_slices(header.dataset), header.length_mm("SpacingBetweenSlices", "SliceThickness")
    if not (count and gap):
        return [mosaic]
    columns, rows = (length // mosaic_side(count) for length in mosaic.shape)
    corner = np.subtract(mosaic.shape, (columns, rows)) / 2 @ mosaic.steps
    step = gap * slice_normal(header.dataset, mosaic.normal)
    return [_shifted(mosaic._replace(shape=(columns, rows)), n, corner + n * step) for n in range(count)]


def _shifted(frame: Frame, index: int, shift: Any) -> Frame:
    return frame._replace(number=index, position=tuple((frame.position + shift).tolist()))
