"""What a SEG and an RTSTRUCT have in common: both belong to a source series, and name their structures."""

import re
from copy import deepcopy

import numpy as np
from pydicom import Dataset
from pydicom.uid import generate_uid

from priorseg.errors import InputError
from priorseg.image.grid import Grid
from priorseg.image.place import Patch
from priorseg.io.formats.dicom.frames import Header
from priorseg.io.formats.dicom.geometry import Source, is_resampled
from priorseg.io.names import decode_names, given, on_one_line

# The standard wants these in every object of a study, even if they are empty.
STUDY_KEYWORDS = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "StudyDate", "StudyTime", "StudyID"),
    *("ReferringPhysicianName", "AccessionNumber", "PositionReferenceIndicator"),
)
_DESCRIPTION = re.compile(r'\{"\d+": ".*"\}')


def source_of(grid: Grid) -> Source:
    if not isinstance(grid.header, Source):
        raise InputError(
            "DICOM-SEG and RTSTRUCT refer to a DICOM series, and this mask was not made on one. "
            "Write it as .nii.gz, then run: priorseg convert MASK OUT --reference SERIES"
        )
    return grid.header


def check_belongs(header: Header, frame_uid: str | None, grid: Grid) -> None:
    """Refuse to draw labels on a DICOM scan that shares neither their series nor their frame of reference."""
    if isinstance(grid.header, Source):
        scan = grid.header.headers[0].dataset
        frames = {frame_uid or None, scan.get("FrameOfReferenceUID") or None} - {None}
        if len(frames) > 1 and scan.get("SeriesInstanceUID") not in header.referenced_series:
            raise InputError("Its structures were drawn on another scan. Use the series that it refers to.")


def completed(source: Source) -> list[Dataset]:
    """A copy of each source file's attributes, with stand-ins for those that anonymisers remove."""
    datasets = [_copied(header.dataset) for header in dict.fromkeys(source.headers)]
    # Made from the images, so that two masks of one series agree.
    seed = "".join(str(dataset.get("SOPInstanceUID")) for dataset in datasets)
    for dataset in datasets:
        dataset.decode()
        for keyword in STUDY_KEYWORDS:
            dataset.setdefault(keyword, "")
        for keyword in "StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID":
            setattr(dataset, keyword, dataset.get(keyword) or generate_uid(entropy_srcs=[keyword, seed]))
    return datasets


def _copied(dataset: Dataset) -> Dataset:
    """Without private attributes, and without long ones that were left in a file that may now be gone."""
    stored = (dataset.get_item(tag, keep_deferred=True) for tag in dataset.keys() if not tag.is_private)  # noqa: SIM118
    copy = Dataset({each.tag: deepcopy(each) for each in stored if each.value is not None})
    copy.file_meta = dataset.file_meta
    return copy


def short_name(name: str) -> str:
    """The name as a DICOM label can hold it: one line of 64 bytes."""
    return on_one_line(name).encode()[:64].decode(errors="ignore").strip()


def value_and_name(number: int, label: str | None, description: str | None) -> tuple[int, str]:
    """A structure's value and whole name, which priorseg keeps in its description, or else the file's own."""
    if _DESCRIPTION.fullmatch(description or ""):
        ((number, name),) = decode_names(description).items()
        label = name if short_name(name) == label else label
    return number, given(label)


def bridged(patch: Patch | None, grid: Grid) -> Patch | None:
    """On a resampled series, each interpolated slice takes the labels of the nearest true one."""
    if patch is None or not is_resampled(grid):
        return patch
    picks = source_of(grid).stand_ins() - patch.box.low[2]
    values = patch.values.take(picks, axis=2, mode="clip") & (picks >= 0) & (picks < patch.box.shape[2])
    return Patch.around(np.asarray(values), (*patch.box.low[:2], 0))
