"""PNG and JPEG."""

from pathlib import Path
from typing import BinaryIO

import numpy as np
import PIL.Image
import PIL.ImageOps

from priorseg.errors import InputError
from priorseg.image.grid import Grid, by
from priorseg.image.image import Image
from priorseg.io.colour import grey


def read(path: Path) -> Image:
    with PIL.Image.open(path, formats=("PNG", "JPEG")) as stored:
        picture = PIL.ImageOps.exif_transpose(stored)
        if picture.mode not in ("1", "L", "I", "I;16"):
            array = grey(np.asarray(picture.convert("RGB")))
        else:
            array = np.array(picture, np.uint8 if picture.mode == "1" else None)
    # Dots per inch describe a print, not a patient, so a picture has no spacing.
    return Image(array.T, grid=Grid.from_spacing(array.T.shape, frame="lps"))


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
    PIL.Image.fromarray(stored.T).save(file, "PNG")
