"""A DICOM file with one frame."""

from pathlib import Path

import numpy as np
import pydicom
from pydicom.pixels import apply_color_lut, apply_modality_lut

from priorseg.errors import InputError
from priorseg.image.grid import LPS_TO_RAS, Grid
from priorseg.image.image import Image
from priorseg.io.colour import grey
from priorseg.io.limits import check_size


def read(path: Path) -> Image:
    try:
        dataset = pydicom.dcmread(path, defer_size="1 MB")
    except pydicom.errors.InvalidDicomError as error:
        raise InputError(
            "It is not a NIfTI, DICOM, PNG, JPEG or TIFF file. Convert it to one of them."
        ) from error
    if "Rows" not in dataset:
        raise InputError(
            "It is DICOM but holds no image, or is cut short. Choose one of the scan's image files."
        )
    if (frames := int(dataset.get("NumberOfFrames") or 1)) > 1:
        raise InputError(f"It holds {frames} frames, and only single frames are read. Convert it to NIfTI.")
    check_size((dataset.Columns, dataset.Rows))
    array = _intensities(dataset).T
    return Image(array, grid=_grid(dataset, array.shape), modality=dataset.get("Modality"))


def _intensities(dataset: pydicom.Dataset) -> np.ndarray:
    pixels = dataset.pixel_array
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        pixels = apply_color_lut(pixels, dataset)
    if pixels.ndim == 3:
        return grey(pixels)
    if dataset.PhotometricInterpretation == "MONOCHROME1":  # low values are white
        pixels = ~pixels if dataset.PixelRepresentation else (2**dataset.BitsStored - 1) - pixels
    values = apply_modality_lut(pixels, dataset)
    return np.asarray(values, np.float32 if values.dtype.kind == "f" else values.dtype.newbyteorder("="))


def _grid(dataset: pydicom.Dataset, shape: tuple[int, ...]) -> Grid:
    between_rows, between_columns = dataset.get("PixelSpacing") or dataset.get("ImagerPixelSpacing") or (1, 1)
    directions, position = dataset.get("ImageOrientationPatient"), dataset.get("ImagePositionPatient")
    if not (directions and position):
        return Grid.from_spacing(shape, (between_columns, between_rows), "lps")
    along_row, along_column = np.array(directions, float).reshape(2, 3)
    axes = np.column_stack([along_row, along_column, np.cross(along_row, along_column)])
    affine = np.eye(4)
    affine[:3, :3] = axes * np.array(
        [between_columns, between_rows, dataset.get("SliceThickness") or 1], float
    )
    affine[:3, 3] = position
    return Grid(shape, LPS_TO_RAS @ affine)
