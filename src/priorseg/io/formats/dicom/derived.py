"""What a SEG and an RTSTRUCT have in common: both belong to a source series, and name their structures."""

import re
from collections.abc import Iterable, Sequence
from typing import TypeVar

import numpy as np
from pydicom import Dataset
from pydicom.uid import generate_uid

from priorseg.errors import InputError
from priorseg.image.coding import Code
from priorseg.image.field import Field
from priorseg.image.grid import Grid
from priorseg.io.formats.dicom.attributes import item, items, number, text
from priorseg.io.formats.dicom.frames import Frame
from priorseg.io.formats.dicom.geometry import Source, image_key, is_resampled
from priorseg.io.formats.dicom.header import Header
from priorseg.io.names import decode_names, on_one_line
from priorseg.segments import given

_Piece = TypeVar("_Piece")
_DATE, _ANY = r"\d{4}(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])", r"(?s).*"
# The standard wants these in every object of a study, even if they are empty. Each has the form it must have.
_REQUIRED = {
    **dict.fromkeys(("PatientName", "PatientID", "StudyID", "AccessionNumber"), _ANY),
    **dict.fromkeys(("ReferringPhysicianName", "PositionReferenceIndicator"), _ANY),
    **dict.fromkeys(("PatientBirthDate", "StudyDate"), _DATE),
    "StudyTime": r"(\d\d){1,2}|\d{6}(\.\d{1,6})?",
    "PatientSex": "[MFO]",
}
_OPTIONAL = {
    **dict.fromkeys(("IssuerOfPatientID", "StudyDescription", "DeidentificationMethod"), _ANY),
    **dict.fromkeys(("PatientSize", "PatientWeight"), r"\d+(\.\d*)?"),
    "PatientAge": r"\d{3}[DWMY]",
    "PatientIdentityRemoved": "YES|NO",
}
_OLD_SEPARATORS = {"PatientBirthDate": "[.-]", "StudyDate": "[.-]", "StudyTime": ":"}
_DESCRIPTION = re.compile(r'\{"\d+": ".*"\}')


def source_of(grid: Grid) -> Source:
    if not isinstance(grid.header, Source):
        raise InputError(
            "DICOM-SEG and RTSTRUCT refer to a DICOM series, and this mask was not made on one. "
            "Write it as .nii.gz, then convert that with the series as its reference.",
            "reference",
        )
    return grid.header


def check_belongs(header: Header, frame_uid: str, grid: Grid) -> None:
    """Refuse to draw labels on a DICOM scan that shares neither their series nor their frame of reference."""
    if isinstance(grid.header, Source):
        scan = grid.header.headers[0]
        frames = {frame_uid, scan.text("FrameOfReferenceUID")} - {""}
        if len(frames) > 1 and scan.text("SeriesInstanceUID") not in header.referenced_series:
            raise InputError("Its structures were drawn on another scan. Use the series that it refers to.")


def was_drawn_on(grid: Grid, header: Header, references: Sequence[Dataset]) -> bool:
    """Whether the grid is the very stack that labels outline, going by ``references`` to images if any."""
    if not isinstance(source := grid.header, Source):
        return False
    if references:
        return _volume(source, references) is not None
    return source.headers[0].text("SeriesInstanceUID") in header.referenced_series


def of_this_volume(
    pieces: Sequence[_Piece], references: Iterable[Sequence[Dataset]], grid: Grid
) -> Sequence[_Piece]:
    """A structure's contours or frames, less those for other phases if it was drawn on several."""
    if not isinstance(source := grid.header, Source) or not any(source.volumes.values()):
        return pieces
    volumes = [_volume(source, each) for each in references]
    if len(set(volumes) - {None}) < 2:
        return pieces
    return [piece for piece, volume in zip(pieces, volumes, strict=True) if volume in (source.volume, None)]


def _volume(source: Source, references: Sequence[Dataset]) -> int | None:
    keys = (
        (text(each, "ReferencedSOPInstanceUID"), frame)
        for each in references
        for frame in (number(each, "ReferencedFrameNumber", 1), 0)
    )
    return next((source.volumes[key] for key in keys if key in source.volumes), None)


def study_of(source: Source) -> Dataset:
    """The patient, study and frame of reference of a series. What is missing or malformed is left empty."""
    scan, values = source.headers[0], {}
    for keyword, form in (_REQUIRED | _OPTIONAL).items():
        value = re.sub(_OLD_SEPARATORS.get(keyword, ""), "", scan.text(keyword))
        if (value := value if re.fullmatch(form, value) else "") or keyword in _REQUIRED:
            values[keyword] = value
    study = item(
        **values, **{key: uid_of(source, key) for key in ("StudyInstanceUID", "FrameOfReferenceUID")}
    )
    if methods := codes(scan.dataset, "DeidentificationMethodCodeSequence"):
        study.DeidentificationMethodCodeSequence = list(map(code_item, methods))
    return study


def uid_of(source: Source, keyword: str) -> str:
    """The series' own, or if an anonymiser removed it, one made from its images, so that two masks agree."""
    seed = "".join(header.instance for header in dict.fromkeys(source.headers))
    return source.headers[0].text(keyword) or generate_uid(entropy_srcs=[keyword, seed])


def reference(header: Header, frame: Frame | None = None) -> Dataset:
    """An item that refers to a file, or to one of its frames."""
    found = item(ReferencedSOPClassUID=header.kind, ReferencedSOPInstanceUID=header.instance)
    if frame and (frame_number := image_key(header, frame)[1]):
        found.ReferencedFrameNumber = frame_number
    return found


def codes(dataset: Dataset, *path: str) -> tuple[Code, ...]:
    return tuple(
        Code(
            text(each, "CodeValue") or text(each, "LongCodeValue"),
            text(each, "CodingSchemeDesignator"),
            text(each, "CodeMeaning"),
        )
        for each in items(dataset, *path)
    )


def code_item(code: Code) -> Dataset:
    value = {"CodeValue" if len(code.value) <= 16 else "LongCodeValue": code.value}
    return item(**value, CodingSchemeDesignator=code.scheme, CodeMeaning=code.meaning)


def short_name(name: str) -> str:
    """The name as a DICOM label can hold it: one line of 64 bytes."""
    return on_one_line(name).encode()[:64].decode(errors="ignore").strip()


def value_and_name(number: int, label: str, description: str) -> tuple[int, str]:
    """A structure's value and whole name, which priorseg keeps in its description, or else the file's own."""
    if _DESCRIPTION.fullmatch(description):
        ((number, name),) = decode_names(description).items()
        label = name if short_name(name) == label else label
    return number, given(label)


def bridged(field: Field | None, grid: Grid) -> Field | None:
    """On a resampled series, each interpolated slice takes the labels of the nearest true one."""
    if field is None or not is_resampled(grid):
        return field
    picks = source_of(grid).stand_ins() - field.box.low[2]
    values = field.values.take(picks, axis=2, mode="clip") & (picks >= 0) & (picks < field.box.shape[2])
    return Field.around(np.asarray(values), (*field.box.low[:2], 0))
