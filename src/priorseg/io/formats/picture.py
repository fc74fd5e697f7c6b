"""PNG and JPEG."""

from pathlib import Path
from typing import BinaryIO

import numpy as np
import PIL.Image
import PIL.ImageOps
import PIL.PngImagePlugin

from priorseg.errors import InputError
from priorseg.image.grid import Grid, by
from priorseg.image.image import Image
from priorseg.io.formats.colour import MOST_COLOURS, coloured_labels, grey
from priorseg.io.names import NAMES_KEY, decode_names, encode_names
from priorseg.io.options import Options


def read(path: Path, options: Options) -> Image:
    with PIL.Image.open(path, formats=("PNG", "JPEG")) as stored:
        stored.verify()  # decoding alone checks no checksum
    with PIL.Image.open(path) as stored:
        picture, names = PIL.ImageOps.exif_transpose(stored), decode_names(stored.info.get(NAMES_KEY))
    if picture.mode in ("1", "L", "I", "I;16") or (picture.mode == "P" and _indexes_labels(picture, options)):
        array = np.array(picture, np.uint8 if picture.mode == "1" else None)
    elif options.as_labels:
        array, names = coloured_labels(np.asarray(picture.convert("RGBA")))
    else:
        array = grey(np.asarray(picture.convert("RGB")))
    # Dots per inch describe a print, not a patient, so a picture has no spacing.
    return Image(array.T, grid=Grid.from_spacing(array.T.shape, frame="lps", calibrated=False), names=names)


def _indexes_labels(picture: PIL.Image.Image, options: Options) -> bool:
    """Whether a palette's indices are labels, and not a way to store shades."""
    colours = picture.convert("RGB").getcolors(MOST_COLOURS) or []
    return options.as_labels or any(len(set(np.ravel(colour))) > 1 for _, colour in colours)


def write(file: BinaryIO, image: Image, name: str) -> None:
    array = image.array.squeeze() if image.grid.ndim == 3 else image.array
    if array.ndim != 2:
        raise InputError(
            f"A PNG file holds one slice, and this image is {by(image.grid.shape)}. Use .nii.gz."
        )
    stored = array.clip(0, np.uint16(65535)).astype(np.uint8 if array.max() < 256 else np.uint16)
    if not np.array_equal(stored, array):
        raise InputError(
            "A PNG file holds whole numbers from 0 to 65535, and this image has others. Use .nii.gz."
        )
    texts = PIL.PngImagePlugin.PngInfo()
    if image.names:
        texts.add_text(NAMES_KEY, encode_names(image.names))
    PIL.Image.fromarray(stored.T).save(file, "PNG", pnginfo=texts)
