"""What the header of a DICOM file says about each of its frames."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import pydicom
from pydicom import Dataset, uid
from pydicom.dataelem import RawDataElement, convert_raw_data_element
from pydicom.multival import MultiValue
from pydicom.tag import BaseTag, Tag

from priorseg.io.limits import check_deflated, check_size

LABEL_CLASSES = (uid.SegmentationStorage, "1.2.840.10008.5.1.4.1.1.66.7", uid.RTStructureSetStorage)
# Where a multi-frame file keeps what a single frame has at its top level.
_GROUPS = {
    "ImagePositionPatient": "PlanePositionSequence",
    "ImageOrientationPatient": "PlaneOrientationSequence",
    **dict.fromkeys(("PixelSpacing", "SliceThickness", "SpacingBetweenSlices"), "PixelMeasuresSequence"),
    **dict.fromkeys(("RescaleSlope", "RescaleIntercept"), "PixelValueTransformationSequence"),
    "EffectiveEchoTime": "MREchoSequence",
    "TemporalPositionIndex": "FrameContentSequence",
    "ReferencedSegmentNumber": "SegmentIdentificationSequence",
}
_tag = cache(Tag)


class Frame(NamedTuple):
    """One picture in a file. Lengths are LPS millimetres, and ``spacing`` is along a row, then a column."""

    path: Path
    number: int
    shape: tuple[int, int]
    spacing: tuple[float, ...]
    directions: tuple[float, ...]
    position: tuple[float, ...]
    echo: tuple[float, ...]
    calibrated: bool


class Header:
    """A file's attributes, with its pixels left on disk."""

    def __init__(self, path: Path, dataset: Dataset) -> None:
        self.path, self.dataset = path, dataset
        self._own = dataset.get("PerFrameFunctionalGroupsSequence") or []
        self._shared = list(dataset.get("SharedFunctionalGroupsSequence") or [])

    @classmethod
    def of(cls, path: Path) -> "Header | None":
        """None if the file is not DICOM."""
        with path.open("rb") as file:
            start = file.read(1024)
            if start[128:132] == b"DICM" and uid.DeflatedExplicitVRLittleEndian.encode() in start:
                file.seek(144 + int.from_bytes(start[140:144], "little"))  # past the file's meta group
                check_deflated(file)
        # Old archives leave out the preamble, and begin with the first group of attributes.
        if start[128:132] != b"DICM" and not (start[:2] in (b"\2\0", b"\x08\0") and start[3:4] == b"\0"):
            return None
        dataset = pydicom.dcmread(path, defer_size=1 << 14, force=True)
        if "TransferSyntaxUID" not in dataset.file_meta:
            implicit = dataset.original_encoding[0]
            syntax = uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
            dataset.file_meta.TransferSyntaxUID = syntax
        return cls(path, dataset)

    @cached_property
    def kind(self) -> uid.UID:
        return uid.UID(
            _value(self.dataset.file_meta, "MediaStorageSOPClassUID") or self.get("SOPClassUID") or ""
        )

    @cached_property
    def is_scan(self) -> bool:
        """False for labels, reports, doses and directories. Raises if an image has lost its pixels."""
        if self.kind in (*LABEL_CLASSES, uid.RTDoseStorage):
            return False
        if "PixelData" not in self.dataset and (not self.kind or "Image Storage" in self.kind.name):
            raise EOFError("the file ends before its pixels")
        return "PixelData" in self.dataset

    @property
    def referenced_series(self) -> list[str]:
        """The series that a SEG or an RTSTRUCT outlines."""
        series = list(self.dataset.get("ReferencedSeriesSequence", []))
        for frame in self.dataset.get("ReferencedFrameOfReferenceSequence", []):
            for study in frame.get("RTReferencedStudySequence", []):
                series += study.get("RTReferencedSeriesSequence", [])
        return [str(each.get("SeriesInstanceUID")) for each in series]

    def get(self, keyword: str) -> Any:
        """A top-level number, code or UID, or None."""
        return _value(self.dataset, keyword)

    def numbers(self, keyword: str, frame: int = 0) -> tuple[float, ...]:
        """A frame's attribute, from its own groups, the shared ones or the top level. May be empty."""
        groups = [self._own[frame], *self._shared] if self._own else self._shared
        name = _GROUPS.get(keyword, "")
        for holder in [*(group[name][0] for group in groups if name and group.get(name)), self.dataset]:
            if (value := _value(holder, keyword)) is not None and value != "":
                return tuple(map(float, value if isinstance(value, MultiValue) else [value]))
        return ()

    @cached_property
    def frames(self) -> list[Frame]:
        shape, count = (int(self.get("Columns")), int(self.get("Rows"))), int(self.get("NumberOfFrames") or 1)
        check_size((*shape, count) if count > 1 else shape)
        return [
            Frame(
                self.path,
                number,
                shape,
                (self.numbers("PixelSpacing", number) or self.numbers("ImagerPixelSpacing") or (1.0, 1.0))[
                    ::-1
                ],
                self.numbers("ImageOrientationPatient", number),
                self.numbers("ImagePositionPatient", number) if self._own or count == 1 else (),
                self.numbers("EffectiveEchoTime", number)
                or self.numbers("EchoNumbers") + self.numbers("EchoTime"),
                bool(self.numbers("PixelSpacing", number) or self.numbers("ImagerPixelSpacing")),
            )
            for number in range(count)
        ]


def _value(dataset: Dataset, keyword: str) -> Any:
    stored = dataset.get_item(_tag(keyword))
    if isinstance(stored, RawDataElement):
        return _parsed(stored.tag, stored.VR, stored.value, stored.is_little_endian)
    return stored and stored.value


@lru_cache(256)
def _parsed(tag: BaseTag, vr: str | None, stored: bytes | None, little_endian: bool) -> Any:
    """The slices of a series repeat most values, and parsing them would take longer than the pixels do."""
    raw = RawDataElement(tag, vr, len(stored or b""), stored, 0, vr is None, little_endian)
    return convert_raw_data_element(raw).value


@contextmanager
def lenient() -> Iterator[None]:
    """Scanners often break the rules for text, and a library's warning would quote it, names and all."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        yield
