"""The attributes of one DICOM file."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, TypeVar

import pydicom
from pydicom import Dataset, uid
from pydicom.dataelem import RawDataElement

from priorseg.io.formats.dicom.attributes import items, number, numbers, text
from priorseg.io.formats.dicom.frames import Frame, frames_of
from priorseg.io.limits import check_deflated

LABEL_CLASSES = (uid.SegmentationStorage, "1.2.840.10008.5.1.4.1.1.66.7", uid.RTStructureSetStorage)
_UNDEFINED_LENGTH = 0xFFFFFFFF
_Value = TypeVar("_Value")
# Where a multi-frame file keeps what a single frame has at its top level.
_GROUPS = {
    "ImagePositionPatient": ("PlanePositionSequence",),
    "ImageOrientationPatient": ("PlaneOrientationSequence",),
    "ImagePositionVolume": ("PlanePositionVolumeSequence",),
    "ImageOrientationVolume": ("PlaneOrientationVolumeSequence",),
    **dict.fromkeys(("PixelSpacing", "SliceThickness", "SpacingBetweenSlices"), ("PixelMeasuresSequence",)),
    "ImagerPixelSpacing": ("FramePixelDataPropertiesSequence",),
    **dict.fromkeys(("RescaleSlope", "RescaleIntercept"), ("PixelValueTransformationSequence",)),
    "EffectiveEchoTime": ("MREchoSequence",),
    "FrameType": ("MRImageFrameTypeSequence",),
    "DiffusionBValue": ("MRDiffusionSequence",),
    "DiffusionGradientOrientation": ("MRDiffusionSequence", "DiffusionGradientDirectionSequence"),
    "NominalCardiacTriggerDelayTime": ("CardiacSynchronizationSequence",),
    **dict.fromkeys(
        (
            "TemporalPositionIndex",
            "DimensionIndexValues",
            "StackID",
            "InStackPositionNumber",
            "FrameAcquisitionNumber",
        ),
        ("FrameContentSequence",),
    ),
    "ReferencedSegmentNumber": ("SegmentIdentificationSequence",),
}


class Header:
    """A file's attributes. ``per_frame`` has each frame's own, in an enhanced multi-frame file."""

    def __init__(self, path: Path, dataset: Dataset) -> None:
        self.path, self.dataset = path, dataset
        self.per_frame = items(dataset, "PerFrameFunctionalGroupsSequence")
        self._shared = items(dataset, "SharedFunctionalGroupsSequence")
        self._has_groups = bool(self.per_frame or self._shared)

    @classmethod
    def of(cls, path: Path, content: BinaryIO | None = None) -> Header | None:
        """None if the file is not DICOM. Its pixels are left on disk, unless its ``content`` is in memory."""
        with content or path.open("rb") as file:
            start = file.read(1024)
            # Old archives leave out the preamble, and begin with the first group of attributes.
            if start[128:132] != b"DICM" and not (start[:2] in (b"\2\0", b"\x08\0") and start[3:4] == b"\0"):
                return None
            if deflated := start[128:132] == b"DICM" and uid.DeflatedExplicitVRLittleEndian.encode() in start:
                file.seek(144 + int.from_bytes(start[140:144], "little"))  # past the file's meta group
                check_deflated(file)
            size = file.seek(0, os.SEEK_END)
            file.seek(0)
            dataset = pydicom.dcmread(file, defer_size=None if content else 1 << 14, force=True)
        header = cls(path, dataset)
        if not dataset or (header.kind in LABEL_CLASSES and not deflated and _is_cut(dataset, size)):
            raise EOFError("the file ends early")
        if "TransferSyntaxUID" not in dataset.file_meta:
            implicit = dataset.original_encoding[0]
            syntax = uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
            dataset.file_meta.TransferSyntaxUID = syntax
        return header

    @cached_property
    def kind(self) -> uid.UID:
        stated = text(self.dataset.file_meta, "MediaStorageSOPClassUID") or self.text("SOPClassUID")
        return uid.UID(stated, pydicom.config.IGNORE)

    @cached_property
    def instance(self) -> str:
        return self.text("SOPInstanceUID") or text(self.dataset.file_meta, "MediaStorageSOPInstanceUID")

    @cached_property
    def is_scan(self) -> bool:
        """False for labels, reports, doses and directories. Raises if an image has lost its pixels."""
        if self.kind in (*LABEL_CLASSES, uid.RTDoseStorage):
            return False
        if "PixelData" not in self.dataset and (not self.kind or "Image Storage" in self.kind.name):
            raise EOFError("the file ends before its pixels")
        return "PixelData" in self.dataset

    @cached_property
    def count(self) -> int:
        """How many pictures it stores."""
        return number(self.dataset, "NumberOfFrames") or 1

    @cached_property
    def frames(self) -> list[Frame]:
        return frames_of(self)

    @property
    def outlined(self) -> list[Dataset]:
        """The items in which a SEG or an RTSTRUCT lists the series that it outlines."""
        path = "ReferencedFrameOfReferenceSequence", "RTReferencedStudySequence", "RTReferencedSeriesSequence"
        return [*items(self.dataset, "ReferencedSeriesSequence"), *items(self.dataset, *path)]

    @property
    def referenced_series(self) -> list[str]:
        return [text(each, "SeriesInstanceUID") for each in self.outlined]

    def text(self, keyword: str, frame: int = 0) -> str:
        """A frame's attribute, from its own groups, the shared ones or the top level. May be empty."""
        return self._found(text, keyword, frame) if self._has_groups else text(self.dataset, keyword)

    def numbers(self, keyword: str, frame: int = 0) -> tuple[float, ...]:
        """Likewise, as numbers."""
        return self._found(numbers, keyword, frame) if self._has_groups else numbers(self.dataset, keyword)

    def length_mm(self, *keywords: str) -> float:
        """The first of these lengths that the file states, or 0."""
        return next((abs(mm) for keyword in keywords for mm in self.numbers(keyword) if mm), 0.0)

    def _found(self, get: Callable[[Dataset, str], _Value], keyword: str, frame: int) -> _Value:
        if path := _GROUPS.get(keyword):
            for group in (self.per_frame[frame], *self._shared) if self.per_frame else self._shared:
                for holder in items(group, *path)[:1]:
                    if value := get(holder, keyword):
                        return value
        return get(self.dataset, keyword)


def _is_cut(dataset: Dataset, size: int) -> bool:
    """pydicom takes the end of the file for the end of a value. That shows in pixels, but not in contours."""
    last = dataset.get_item(max(dataset.keys()), keep_deferred=True)
    return isinstance(last, RawDataElement) and size - last.value_tell < last.length < _UNDEFINED_LENGTH
