"""Writing DICOM-SEG."""

from importlib.metadata import version
from typing import Any, BinaryIO

import highdicom as hd
import numpy as np
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.valuerep import format_number_as_ds

from priorseg.errors import InputError
from priorseg.image.box import Box, move
from priorseg.image.coding import Coding
from priorseg.image.colours import rgb
from priorseg.image.grid import Grid
from priorseg.image.image import Image
from priorseg.io.formats.dicom.attributes import item, items
from priorseg.io.formats.dicom.derived import code_item, reference, short_name, source_of, study_of, uid_of
from priorseg.io.formats.dicom.geometry import Source, thickness_mm
from priorseg.io.names import encode_names
from priorseg.segments import structures_of

_UNSAID = (
    "PatientID",
    "PatientName",
    "PatientBirthDate",
    "PatientSex",
    "AccessionNumber",
    "StudyID",
    "StudyDate",
    "StudyTime",
)
_LOSS = ("LossyImageCompression", "LossyImageCompressionRatio", "LossyImageCompressionMethod")


def write(file: BinaryIO, image: Image, name: str) -> None:
    source, structures = source_of(image.grid), list(structures_of(image))
    if image.grid.ndim == 3 and not image.grid.placed:
        raise InputError("A SEG of several frames needs a scan with positions. Write .nii.gz instead.")
    whole = Box.whole(image.grid.shape)
    numbers = np.zeros(image.grid.shape, np.min_scalar_type(len(structures)), "F")
    descriptions = []
    for number, (value, label, field) in enumerate(structures or [(1, "label 1", None)], 1):
        if field:
            numbers[move(field.values, field.box, whole)] = number
        descriptions.append(_description(number, value, label, image.codings.get(value, Coding())))
    pictures = np.atleast_3d(numbers).T[np.rint(source.places).astype(int)]
    stand_ins = _stand_ins(source, image.grid)
    segmentation = hd.seg.Segmentation(
        stand_ins, pictures, "BINARY", descriptions, uid.generate_uid(), 300, uid.generate_uid(), 1,
        "priorseg", "priorseg", version("priorseg"), "0",
        series_description="priorseg segmentation", content_label="PRIORSEG",
        omit_empty_frames=False, specific_character_set="ISO_IR 192",
    )  # fmt: skip
    _refer_to(source, segmentation, stand_ins)
    if not image.grid.placed:
        del segmentation.FrameOfReferenceUID, segmentation.PositionReferenceIndicator
        segmentation.setdefault("PatientOrientation", "")
    segmentation.save_as(file)


def _description(number: int, value: int, label: str, coding: Coding) -> Any:
    tissue, algorithm = hd.sr.CodedConcept(*Coding().kind), short_name(coding.algorithm) or "unknown"
    description: Any = hd.seg.SegmentDescription(
        number, short_name(label), tissue, tissue, "MANUAL",
        display_color=hd.color.CIELabColor.from_rgb(*rgb(number - 1)),
    )  # fmt: skip
    description.SegmentDescription = encode_names({value: label})
    description.SegmentedPropertyCategoryCodeSequence = [code_item(coding.category)]
    description.SegmentedPropertyTypeCodeSequence = [kind := code_item(coding.kind)]
    if coding.modifiers:
        kind.SegmentedPropertyTypeModifierCodeSequence = list(map(code_item, coding.modifiers))
    if coding.regions:
        description.AnatomicRegionSequence = list(map(code_item, coding.regions))
    if coding.algorithm_type != "MANUAL":
        # A SEG must say how it was drawn, where an RTSTRUCT need not.
        description.SegmentAlgorithmType = (
            "AUTOMATIC" if coding.algorithm_type == "AUTOMATIC" else "SEMIAUTOMATIC"
        )
        description.SegmentAlgorithmName = algorithm
    if coding.family:
        description.SegmentationAlgorithmIdentificationSequence = [
            item(
                AlgorithmFamilyCodeSequence=[code_item(coding.family)],
                AlgorithmName=algorithm,
                AlgorithmVersion=coding.version or version("priorseg"),
            )
        ]
    return description


def _stand_ins(source: Source, grid: Grid) -> list[Dataset]:
    """A plain slice for each frame. highdicom refuses many real sources, for their layout or their values."""

    def decimals(values: Any) -> list[str]:
        return [format_number_as_ds(float(value)) for value in values]

    first = source.frames[0]
    shared = {
        **dict.fromkeys(_UNSAID),
        "SOPClassUID": uid.CTImageStorage if grid.placed else uid.SecondaryCaptureImageStorage,
        "StudyInstanceUID": uid.generate_uid(),
        "SeriesInstanceUID": uid.generate_uid(),
        "Modality": "OT",
        "Columns": first.shape[0],
        "Rows": first.shape[1],
    }
    if grid.placed:
        # A stated spacing is often wrong, and readers trust it over the positions.
        shared |= {
            "FrameOfReferenceUID": uid.generate_uid(),
            "ImageOrientationPatient": decimals(first.directions),
            "PixelSpacing": decimals((first.spacing or (1, 1))[::-1]),
            "SliceThickness": f"{source.headers[0].length_mm('SliceThickness') or thickness_mm(grid):.6g}",
            "SpacingBetweenSlices": f"{thickness_mm(grid):.8g}",
        }
    stand_ins = [item(**shared, SOPInstanceUID=uid.generate_uid()) for _ in source.frames]
    for stand_in, frame in zip(stand_ins, source.frames, strict=True):
        stand_in.file_meta = FileMetaDataset(item(TransferSyntaxUID=uid.ExplicitVRLittleEndian))
        if grid.placed:
            stand_in.ImagePositionPatient = decimals(frame.position)
    return stand_ins


def _refer_to(source: Source, segmentation: Dataset, stand_ins: list[Dataset]) -> None:
    """Put the true patient, study and images in place of the stand-ins."""
    scan, files = source.headers[0], list(dict.fromkeys(source.headers))
    segmentation.update(study_of(source))
    if scan.text(_LOSS[0]) == "01":
        segmentation.update(item(**{keyword: scan.text(keyword) for keyword in _LOSS if scan.text(keyword)}))
    segmentation.SourceImageSequence = list(map(reference, files))
    segmentation.ReferencedSeriesSequence = [
        item(
            SeriesInstanceUID=uid_of(source, "SeriesInstanceUID"),
            ReferencedInstanceSequence=list(map(reference, files)),
        )
    ]
    true = dict(
        zip(
            (each.SOPInstanceUID for each in stand_ins),
            map(reference, source.headers, source.frames),
            strict=True,
        )
    )
    path = "PerFrameFunctionalGroupsSequence", "DerivationImageSequence", "SourceImageSequence"
    for each in items(segmentation, *path):
        if each.ReferencedSOPInstanceUID in true:  # segments may share one item
            each.update(true[each.ReferencedSOPInstanceUID])
        if len(scan.frames) > scan.count:  # a tile of a mosaic
            each.SpatialLocationsPreserved = "NO"
