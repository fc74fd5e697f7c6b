"""Decoding the pixels of DICOM images into intensities."""

from typing import Any

import numpy as np
from pydicom import uid
from pydicom.encaps import generate_frames
from pydicom.pixels import apply_color_lut, apply_modality_lut, get_decoder

from priorseg.errors import InputError
from priorseg.image.colours import grey
from priorseg.io.formats.dicom.attributes import items, number
from priorseg.io.formats.dicom.folder import blamed
from priorseg.io.formats.dicom.geometry import Source
from priorseg.io.formats.dicom.header import Header
from priorseg.io.formats.dicom.siemens import mosaic_side

_LAYOUT = {
    "rows": "Rows",
    "columns": "Columns",
    "samples_per_pixel": "SamplesPerPixel",
    "bits_allocated": "BitsAllocated",
    "bits_stored": "BitsStored",
    "pixel_representation": "PixelRepresentation",
    "planar_configuration": "PlanarConfiguration",
}
_JPEG_FAMILY = {*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes, *uid.JPEG2000TransferSyntaxes}
_END_OF_IMAGE = b"\xff\xd9"


def intensities(source: Source) -> np.ndarray:
    """The frames, stacked and rescaled, as 16-bit integers where that is exact."""
    stack, scales, last = None, [], None
    for index, (header, frame) in enumerate(zip(source.headers, source.frames, strict=True)):
        if header is not last:
            with blamed(header.path):
                pictures, last = _pictures(header), header
        if stack is None:
            stack = np.empty((len(source.frames), *frame.shape[::-1]), pictures.dtype.newbyteorder("="))
        stack = stack.astype(np.promote_types(stack.dtype, pictures.dtype), copy=False)
        stack[index] = pictures[frame.number]
        slope, intercept = (header.numbers(f"Rescale{part}", frame.number) for part in ("Slope", "Intercept"))
        scales.append((slope or (1,)) + (intercept or (0,)))
    assert stack is not None
    slopes, intercepts = np.transpose(scales)[..., None, None]
    if (slopes == 1).all() and not intercepts.any():
        return stack
    if (slopes == 1).all() and stack.itemsize == 2 and not (intercepts % 1).any():
        low, high = int(stack.min()) + intercepts.min(), int(stack.max()) + intercepts.max()
        if low >= -(2**15) and high < 2**15:
            stack = stack.view(np.int16)
            stack += intercepts.astype(int).astype(np.int16)  # both wrap around alike
            return stack
    values = np.multiply(stack, slopes, dtype=np.float32)
    values += intercepts.astype(np.float32)
    return values


def decoded(header: Header) -> np.ndarray:
    """The stored values of every picture in a file, whose header then lets go of them."""
    dataset, syntax = header.dataset, header.dataset.file_meta.TransferSyntaxUID
    if "PixelData" not in dataset:
        raise EOFError("the file ends before its pixels")
    layout: dict[str, Any] = {option: number(dataset, keyword) for option, keyword in _LAYOUT.items()}
    layout |= {
        "number_of_frames": header.count,
        "photometric_interpretation": header.text("PhotometricInterpretation"),
    }
    stored = dataset["PixelData"]
    del dataset.PixelData
    layout |= {"pixel_keyword": "PixelData", "pixel_vr": stored.VR}
    # A decoder fills the rest of a cut stream with grey, or ends the process.
    if syntax in _JPEG_FAMILY:
        for stream in generate_frames(stored.value, number_of_frames=header.count):
            if _END_OF_IMAGE not in stream.rstrip(b"\0")[-10:]:
                raise EOFError("its compressed pixels end early")
    pixels, _ = get_decoder(syntax).as_array(stored.value, **layout)
    return np.asarray(pixels)


def _pictures(header: Header) -> np.ndarray:
    """Every frame of a file, with high values white."""
    dataset, pixels, kind = header.dataset, decoded(header), header.text("PhotometricInterpretation")
    bits = number(dataset, "BitsStored")
    if kind == "PALETTE COLOR":
        pixels = grey(apply_color_lut(pixels, dataset))
    elif number(dataset, "SamplesPerPixel") > 1:
        pixels = grey(pixels)
    elif items(dataset, "ModalityLUTSequence"):
        pixels, bits = apply_modality_lut(pixels, dataset), dataset.ModalityLUTSequence[0].LUTDescriptor[2]
    if kind == "MONOCHROME1":
        pixels = ~pixels if pixels.dtype.kind == "i" else (2**bits - 1) - pixels
    columns, rows = header.frames[0].shape
    if "MOSAIC" in header.text("ImageType"):
        if (side := mosaic_side(len(header.frames))) == 1:
            raise InputError(
                "It is a Siemens mosaic that no longer says how its slices lie. "
                "Export it with its private attributes, or as single slices."
            )
        pixels = pixels[: side * rows, : side * columns].reshape(side, rows, side, columns).swapaxes(1, 2)
    return np.asarray(pixels.reshape(-1, rows, columns))
