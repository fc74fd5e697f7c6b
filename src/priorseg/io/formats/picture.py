"""PNG and JPEG."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import PIL.Image
import PIL.ImageOps
import PIL.PngImagePlugin

from priorseg.errors import InputError
from priorseg.image.grid import by
from priorseg.image.image import Image
from priorseg.image.units import sized
from priorseg.io.formats.colour import Named, from_colours, from_palette
from priorseg.io.formats.lossy import restored
from priorseg.io.names import NAMES_KEY, decode_names, encode_names
from priorseg.io.options import Options

# By a PNG's colour type, the raw modes in which Pillow gives the high and the low bytes of 16-bit bands.
_HALVES = {2: ("RGB;16B", "RGB;16L"), 4: ("RGBA",), 6: ("RGBA;16B", "RGBA;16L")}


def read(path: Path, options: Options) -> Image:
    try:
        with PIL.Image.open(path, formats=("PNG", "JPEG")) as stored:
            stored.verify()  # decoding alone checks no checksum
    except PIL.Image.DecompressionBombError as error:
        raise InputError(
            f"Its header claims more than {2 * (PIL.Image.MAX_IMAGE_PIXELS or 0):,} pixels, the limit. "
            "If the file is sound, crop or downsample it first."
        ) from error
    with PIL.Image.open(path) as stored:
        array, names = _pixels(stored, path, options)
        names = names or decode_names(stored.info.get(NAMES_KEY))
    # Dots per inch describe a print, not a patient, so a picture has no spacing.
    return Image(array.T, grid=sized(array.T.shape), names=names)


def _pixels(stored: Any, path: Path, options: Options) -> Named:
    if stored.format == "PNG":
        if stored.n_frames > 1:
            raise InputError(f"It is an animation of {stored.n_frames} frames. Save them as a TIFF stack.")
        if stored.mode.startswith("RGB") and (deep := _deep_colours(stored, path)) is not None:
            return from_colours(deep, options.as_labels)
    picture = PIL.ImageOps.exif_transpose(stored)
    if stored.format != "PNG" and options.as_labels:
        colours = np.asarray(picture.convert("RGB"))
        if (colours == colours[..., :1]).all():
            return restored(colours[..., :1])[..., 0], {}
        return from_colours(restored(colours), as_labels=True)
    if picture.mode == "P":
        picture.apply_transparency()
        listed = np.reshape(picture.getpalette("RGBA") or [], (-1, 4))
        palette = np.pad(listed, ((0, 256 - len(listed)), (0, 0))).astype(np.uint8)
        return from_palette(np.array(picture), palette, options.as_labels)
    if picture.mode in ("1", "L", "I", "I;16"):
        return np.array(picture, np.uint8 if picture.mode == "1" else None), {}
    return from_colours(
        np.asarray(picture.convert("RGBA" if options.as_labels else "RGB")), options.as_labels
    )


def _deep_colours(stored: Any, path: Path) -> np.ndarray | None:
    """The bands of a 16-bit PNG, of which Pillow would keep only the high bytes. None for any other."""
    with path.open("rb") as file:
        depth, colour_type, _, _, interlaced = file.read(29)[24:]
    if depth != 16:
        return None
    packed, halves = b"".join(_image_chunks(path.read_bytes())), []
    for raw_mode in _HALVES[colour_type]:
        half = PIL.Image.frombytes(stored.mode, stored.size, packed, "zip", raw_mode, interlaced)
        half.info = stored.info
        halves.append(np.asarray(PIL.ImageOps.exif_transpose(half), np.uint16))
    # Grey with alpha has four bytes a pixel, so one pass gives them all.
    high, low = halves if len(halves) == 2 else (halves[0][..., [0, 0, 0, 2]], halves[0][..., [1, 1, 1, 3]])
    return np.asarray(high << 8 | low)


def _image_chunks(png: bytes) -> Iterator[bytes]:
    start = 8
    while start < len(png):
        end = start + 8 + int.from_bytes(png[start : start + 4])
        if png[start + 4 : start + 8] == b"IDAT":
            yield png[start + 8 : end]
        start = end + 4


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
