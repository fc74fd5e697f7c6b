"""RT Structure Sets."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial
from importlib.metadata import version
from typing import Any, BinaryIO

import numpy as np
from pydicom import Dataset, FileMetaDataset, uid

from priorseg.errors import InputError
from priorseg.image.box import Box
from priorseg.image.colours import rgb
from priorseg.image.grid import LPS_TO_RAS, Grid
from priorseg.image.image import Image
from priorseg.image.place import Patch
from priorseg.image.polygons import filled, traced
from priorseg.io.formats.dicom.derived import (
    STUDY_KEYWORDS,
    bridged,
    check_belongs,
    completed,
    short_name,
    source_of,
    value_and_name,
)
from priorseg.io.formats.dicom.frames import Header, lenient
from priorseg.io.formats.dicom.geometry import Source, is_resampled
from priorseg.io.names import encode_names
from priorseg.io.segments import Segment, Segments, structures_of

_CONTOUR_DATA = 0x30060050
_OFF_SLICE = 0.3  # in slices: positions are rounded, but a contour further off was drawn on another scan
_STUDY_CLASS = "1.2.840.10008.3.1.2.3.1"


def read(header: Header) -> Segments:
    dataset = header.dataset
    # This list comes last, so a file that has it has all of its contours.
    if "RTROIObservationsSequence" not in dataset:
        raise EOFError("the contours end early")
    contours = {
        each.ReferencedROINumber: each.get("ContourSequence", []) for each in dataset.ROIContourSequence
    }
    items = (
        Segment(
            *value_and_name(int(each.ROINumber), each.get("ROIName"), each.get("ROIDescription")),
            partial(
                _draw, header, each.get("ReferencedFrameOfReferenceUID"), contours.get(each.ROINumber, [])
            ),
        )
        for each in dataset.StructureSetROISequence
    )
    return Segments.listed(items, None)


def _draw(header: Header, frame: str | None, contours: Sequence[Dataset], grid: Grid) -> Patch | None:
    check_belongs(header, frame, grid)
    rings = [
        grid.to_index(_points(each), "lps")
        for each in contours
        if each.ContourGeometricType.startswith("CLOSED")
    ]
    if not rings:
        return None
    whole = Box.whole((*grid.shape, 1)[:3])
    across = int(np.max([np.ptp(ring, axis=0) for ring in rings], axis=0).argmin())
    resampled = is_resampled(grid)
    levels = [round(ring[0, across]) for ring in rings]
    off = max(np.abs(ring[:, across] - level).max() for ring, level in zip(rings, levels, strict=True))
    points = np.concatenate(rings)
    box = Box.between(np.floor(points.min(axis=0)), np.ceil(points.max(axis=0)) + 1).clipped(whole)
    if not (grid.placed and all(box.shape)) or off > (0.51 if resampled else _OFF_SLICE):
        raise InputError(
            f"Its contours do not lie in the slices of this scan ({grid}). Use the series that it refers to."
        )
    planes = np.zeros((box.shape[across], *np.delete(box.shape, across)), bool)
    # Contours of one plane cut holes in each other. Two planes that fall on one slice add up.
    by_plane: dict[float, list[np.ndarray]] = {}
    for ring in rings:
        by_plane.setdefault(round(ring[0, across] - box.low[across], 1), []).append(
            np.delete(ring - box.low, across, 1)
        )
    for level, flat in by_plane.items():
        if 0 <= round(level) < len(planes):
            planes[round(level)] |= filled(flat, planes.shape[1:])
    mask = np.moveaxis(planes, 0, across).reshape(box.shape[: grid.ndim])
    return bridged(Patch.around(mask, box.low[: grid.ndim]), grid)


def _points(contour: Dataset) -> np.ndarray:
    """Parsed from the stored text, which is many times quicker than a Python object for each number."""
    text: Any = contour.get_item(_CONTOUR_DATA).value
    return np.array(text.strip(b" \0").split(b"\\") if isinstance(text, bytes) else text, float).reshape(
        -1, 3
    )


def write(file: BinaryIO, image: Image, name: str) -> None:
    source = source_of(image.grid)
    if not image.grid.placed:
        raise InputError("An RTSTRUCT needs a scan with a position in the patient. Write .seg.dcm instead.")
    with lenient():
        scans = completed(source)
        dataset, first, now = (
            _item(**{key: scans[0].get(key) for key in STUDY_KEYWORDS}),
            scans[0],
            datetime.now(),
        )
        frame_uid = first.FrameOfReferenceUID
        series = _item(
            SeriesInstanceUID=first.SeriesInstanceUID, ContourImageSequence=list(map(_reference, scans))
        )
        study = _item(
            ReferencedSOPClassUID=_STUDY_CLASS,
            ReferencedSOPInstanceUID=first.StudyInstanceUID,
            RTReferencedSeriesSequence=[series],
        )
        regions, outlines, observations = [], [], []
        for number, (value, label, patch) in enumerate(list(structures_of(image)) or [(1, "label 1", None)]):
            regions.append(
                _item(
                    ROINumber=value,
                    ReferencedFrameOfReferenceUID=frame_uid,
                    ROIName=short_name(label),
                    ROIDescription=encode_names({value: label}),
                    ROIGenerationAlgorithm="SEMIAUTOMATIC",
                )
            )
            outlines.append(_item(ReferencedROINumber=value, ROIDisplayColor=rgb(number)))
            if contours := patch and _contours(patch, source, image.grid):
                outlines[-1].ContourSequence = contours
            observations.append(
                _item(
                    ObservationNumber=value,
                    ReferencedROINumber=value,
                    RTROIInterpretedType="",
                    ROIInterpreter="",
                )
            )
        dataset.update(
            _item(
                SpecificCharacterSet="ISO_IR 192",
                SOPClassUID=uid.RTStructureSetStorage,
                SOPInstanceUID=uid.generate_uid(),
                StudyInstanceUID=first.StudyInstanceUID,
                SeriesInstanceUID=uid.generate_uid(),
                FrameOfReferenceUID=frame_uid,
                Modality="RTSTRUCT",
                SeriesNumber=301,
                InstanceNumber=1,
                SeriesDescription="priorseg contours",
                OperatorsName="",
                Manufacturer="priorseg",
                SoftwareVersions=version("priorseg"),
                StructureSetLabel="priorseg",
                StructureSetDate=f"{now:%Y%m%d}",
                StructureSetTime=f"{now:%H%M%S}",
                ReferencedFrameOfReferenceSequence=[
                    _item(FrameOfReferenceUID=frame_uid, RTReferencedStudySequence=[study])
                ],
                StructureSetROISequence=regions,
                ROIContourSequence=outlines,
                RTROIObservationsSequence=observations,
                ApprovalStatus="UNAPPROVED",
            )
        )
        # Explicit encoding would limit a contour to 64 kB.
        dataset.file_meta = FileMetaDataset(_item(TransferSyntaxUID=uid.ImplicitVRLittleEndian))
        dataset.save_as(file, enforce_file_format=True)


def _contours(patch: Patch, source: Source, grid: Grid) -> list[Dataset]:
    affine, planes, low = LPS_TO_RAS @ grid.affine, np.atleast_3d(patch.values), (*patch.box.low, 0)[:3]
    contours = []
    for header, frame, place in zip(*source, strict=True):
        if not 0 <= (level := round(place) - low[2]) < planes.shape[2]:
            continue
        image = _reference(header.dataset)
        if int(header.dataset.get("NumberOfFrames") or 1) > 1:
            image.ReferencedFrameNumber = frame.number + 1
        for ring in traced(planes[..., level]):
            points = (ring + low[:2]) @ affine[:3, :2].T + frame.position
            contours.append(
                _item(
                    ContourImageSequence=[image],
                    ContourGeometricType="CLOSED_PLANAR",
                    NumberOfContourPoints=len(points),
                    ContourData=[f"{value:.9g}" for value in points.round(6).ravel().tolist()],
                )
            )
    return contours


def _reference(scan: Dataset) -> Dataset:
    return _item(ReferencedSOPClassUID=scan.SOPClassUID, ReferencedSOPInstanceUID=scan.SOPInstanceUID)


def _item(**attributes: Any) -> Dataset:
    dataset = Dataset()
    for keyword, value in attributes.items():
        setattr(dataset, keyword, value)
    return dataset
