"""Writing RT Structure Sets."""

from datetime import datetime
from importlib.metadata import version
from typing import BinaryIO

import numpy as np
from pydicom import Dataset, FileMetaDataset, uid

from priorseg.errors import InputError
from priorseg.image.coding import Coding
from priorseg.image.colours import rgb
from priorseg.image.field import Field
from priorseg.image.grid import LPS_TO_RAS, Grid
from priorseg.image.image import Image
from priorseg.image.polygons import traced
from priorseg.io.formats.dicom.attributes import item
from priorseg.io.formats.dicom.derived import code_item, reference, short_name, source_of, study_of, uid_of
from priorseg.io.formats.dicom.geometry import Source, thickness_mm
from priorseg.io.names import encode_names
from priorseg.segments import structures_of

_STUDY_CLASS = "1.2.840.10008.3.1.2.3.1"


def write(file: BinaryIO, image: Image, name: str) -> None:
    source = source_of(image.grid)
    if not image.grid.placed:
        raise InputError("An RTSTRUCT needs a scan with a position in the patient. Write .seg.dcm instead.")
    dataset, now = study_of(source), datetime.now()
    frame_uid = dataset.FrameOfReferenceUID
    series = item(
        SeriesInstanceUID=uid_of(source, "SeriesInstanceUID"),
        ContourImageSequence=list(map(reference, source.headers, source.frames)),
    )
    study = item(
        ReferencedSOPClassUID=_STUDY_CLASS,
        ReferencedSOPInstanceUID=dataset.StudyInstanceUID,
        RTReferencedSeriesSequence=[series],
    )
    regions, outlines, observations = [], [], []
    for number, (value, label, field) in enumerate(list(structures_of(image)) or [(1, "label 1", None)]):
        coding = image.codings.get(value, Coding())
        regions.append(
            item(
                ROINumber=value,
                ReferencedFrameOfReferenceUID=frame_uid,
                ROIName=short_name(label),
                ROIDescription=encode_names({value: label}),
                ROIGenerationAlgorithm=coding.algorithm_type,
                ROIGenerationDescription=coding.algorithm,
            )
        )
        outlines.append(item(ReferencedROINumber=value, ROIDisplayColor=rgb(number)))
        if contours := field and _contours(field, source, image.grid):
            outlines[-1].ContourSequence = contours
        observations.append(_observation(value, coding))
    dataset.update(
        item(
            SpecificCharacterSet="ISO_IR 192",
            SOPClassUID=uid.RTStructureSetStorage,
            SOPInstanceUID=uid.generate_uid(),
            SeriesInstanceUID=uid.generate_uid(),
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
                item(FrameOfReferenceUID=frame_uid, RTReferencedStudySequence=[study])
            ],
            StructureSetROISequence=regions,
            ROIContourSequence=outlines,
            RTROIObservationsSequence=observations,
            ApprovalStatus="UNAPPROVED",
        )
    )
    # Explicit encoding would limit a contour to 64 kB.
    dataset.file_meta = FileMetaDataset(item(TransferSyntaxUID=uid.ImplicitVRLittleEndian))
    dataset.save_as(file, enforce_file_format=True)


def _observation(value: int, coding: Coding) -> Dataset:
    observation = item(
        ObservationNumber=value,
        ReferencedROINumber=value,
        RTROIInterpretedType=coding.role,
        ROIInterpreter="",
    )
    if coding.kind != Coding().kind:
        observation.SegmentedPropertyCategoryCodeSequence = [code_item(coding.category)]
        observation.RTROIIdentificationCodeSequence = [code_item(coding.kind)]
    return observation


def _contours(field: Field, source: Source, grid: Grid) -> list[Dataset]:
    affine, planes, low = LPS_TO_RAS @ grid.affine, np.atleast_3d(field.values), (*field.box.low, 0)[:3]
    contours = []
    for header, frame, place in zip(source.headers, source.frames, source.places, strict=True):
        if not 0 <= (level := round(place) - low[2]) < planes.shape[2]:
            continue
        for ring in traced(planes[..., level]):
            points = (ring + low[:2]) @ affine[:3, :2].T + frame.position
            contours.append(
                item(
                    ContourImageSequence=[reference(header, frame)],
                    ContourGeometricType="CLOSED_PLANAR",
                    ContourSlabThickness=f"{thickness_mm(grid):.8g}",
                    NumberOfContourPoints=len(points),
                    ContourData=[f"{value:.9g}" for value in points.round(6).ravel().tolist()],
                )
            )
    return contours
