"""TIFF, one page or a stack."""

import struct
from itertools import chain
from operator import add
from pathlib import Path
from typing import Any, BinaryIO
from xml.etree import ElementTree

import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC, RESUNIT

from priorseg.errors import InputError
from priorseg.image.image import Image
from priorseg.image.units import PIXEL, mm_per, sized
from priorseg.io.formats.colour import Named, from_colours, from_palette, rim
from priorseg.io.formats.lossy import restored
from priorseg.io.limits import check_size
from priorseg.io.names import NAMES_KEY, decode_names, encode_names
from priorseg.io.options import Options

_PRIVATE = 32768  # the first tag that is a maker's own
_PRINT_DPI = np.array([72, 75, 96, 100, 120, 144, 150, 180, 200, 240, 300, 600, 1200])
# By the Orientation tag, the stored axes (row, column) that run backward. From 5 on they are also swapped.
_BACKWARD = {2: (-1,), 3: (-2, -1), 4: (-2,), 6: (-2,), 7: (-2, -1), 8: (-1,)}


def read(path: Path, options: Options) -> Image:
    with tifffile.TiffFile(path) as file:
        _check_whole(file)
        parts = _parts(file, options)
        check_size((len(parts), *parts[0].shape) if len(parts) > 1 else parts[0].shape)
        array = np.stack([part.asarray() for part in parts]) if len(parts) > 1 else parts[0].asarray()
        page, imagej = parts[0].keyframe, file.imagej_metadata or {}
        if array.size < imagej.get("images", 0) * page.size:
            raise EOFError("the stack ends early")
        axes = "Z" * (len(parts) > 1) + parts[0].axes
        samples = np.moveaxis(array, axes.index("S"), -1) if "S" in axes else array[..., None]
        array, names = _values(samples, page, file.is_imagej, options)
        sizes, turn = _sizes_mm(file, parts[0]), page.tags.valueof("Orientation", 1)
        aspect = np.divide(*page.resolution) if min(page.resolution) > 0 else 1
    array = np.flip(array, _BACKWARD.get(turn, ()))
    if turn > 4:
        array, sizes, aspect = array.swapaxes(-2, -1), sizes[1::-1] + sizes[2:], 1 / aspect
    # Times and channels count volumes. Unnamed axes are slices, from the innermost out.
    slices = max(
        (axis for axis, name in enumerate(axes.replace("S", "")[:-2]) if name not in "TC"), default=None
    )
    others = [array.ndim - 1 - axis for axis in range(array.ndim - 2) if axis != slices]
    array = options.volume_of(array.T, others[::-1])
    return Image(
        array, grid=sized(array.shape, sizes, aspect), names=names or decode_names(imagej.get(NAMES_KEY))
    )


def write(file: BinaryIO, image: Image, name: str) -> None:
    column, row, gap = (*image.grid.spacing, 1.0)[:3]
    description = tifffile.imagej_description(
        image.array.T.shape,
        "ZYX"[-image.grid.ndim :],
        unit="mm" if image.grid.calibrated else PIXEL,
        spacing=gap,
    )
    if image.names:
        description += f"{NAMES_KEY}={encode_names(image.names)}\n"
    tifffile.imwrite(
        file,
        image.array.T,
        photometric="minisblack",
        compression="zlib",
        resolution=(1 / column, 1 / row),
        resolutionunit="none",
        description=description,
        metadata=None,
    )


def _check_whole(file: Any) -> None:
    """Follow the chain of pages to its end. Where it breaks, tifffile gives a shorter stack."""
    handle, layout, offset, seen = file.filehandle, file.tiff, file.pages.first.offset, set()
    while offset:
        if offset in seen or offset + layout.tagnosize > handle.size:
            raise EOFError("the stack ends early")
        seen.add(offset)
        handle.seek(offset)
        (tags,) = struct.unpack(layout.tagnoformat, handle.read(layout.tagnosize))
        entries = handle.read(tags * layout.tagsize)
        # It also skips a tag whose value is cut off, such as a description at the end with the voxel size.
        codes = np.frombuffer(entries, f"{layout.byteorder}u2")[:: layout.tagsize // 2]
        if len(seen) == 1 and any(int(code) not in file.pages.first.tags for code in codes[codes < _PRIVATE]):
            raise EOFError("its tags end early")
        (offset,) = struct.unpack(layout.offsetformat, handle.read(layout.offsetsize))


def _parts(file: Any, options: Options) -> list[Any]:
    """The series to read. Pages that were saved one by one come as a series each."""
    largest = max(each.keyframe.size for each in file.series)
    parts = [each for each in file.series if each.keyframe.size == largest or not _is_preview(each, largest)]
    if file.is_ome:
        parts = [parts[options.volume_among(len(parts))]]
    if any(each.shape != parts[0].shape for each in parts):
        raise InputError("Its pages differ in size or type, so they are not one stack. Save each kind apart.")
    if any(each.is_multifile for each in parts):
        raise InputError("Its planes are spread over several files. Export them as one.")
    # tifffile fills in a missing plane, and the JPEG decoder the rest of a cut one.
    if file.is_ome or parts[0].keyframe.compression != COMPRESSION.NONE:
        for page in chain(*parts):
            if page is None or max(map(add, page.dataoffsets, page.databytecounts)) > file.filehandle.size:
                raise EOFError("some of its planes are missing")
    return parts


def _is_preview(series: Any, largest: int) -> bool:
    return bool(series.keyframe.is_reduced or 4 * series.keyframe.size <= largest)


def _values(samples: np.ndarray, page: Any, is_imagej: bool, options: Options) -> Named:
    """Intensities or labels, from pixels whose last axis is their samples."""
    kind = page.photometric
    if kind > PHOTOMETRIC.MASK and not (kind == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG):
        raise InputError("Its colours are neither grey nor RGB. Save it as one of those.")
    if options.as_labels and page.compression == COMPRESSION.JPEG:
        samples = restored(samples[..., :3])
    if samples.shape[-1] >= 3:
        return from_colours(samples, options.as_labels)
    array = samples[..., 0]
    # ImageJ keeps measured values under its palettes, which are only for display.
    if kind == PHOTOMETRIC.PALETTE and not is_imagej:
        colours = page.colormap.T >> 8 * int(page.colormap.max() > 255)
        palette = np.insert(colours, 3, 255, axis=1).astype(np.uint8)
        return from_palette(
            array.view(np.uint8) if array.dtype == bool else array, palette, options.as_labels
        )
    if kind != PHOTOMETRIC.MINISWHITE:
        return array, {}
    if array.dtype.kind in "if":
        return array if options.as_labels else -array if array.dtype.kind == "f" else ~array, {}
    array, black = array.astype(np.promote_types(array.dtype, np.uint8)), 2**page.bitspersample - 1
    # ImageJ and tifffile store a mask's background as white, and other programs as black.
    is_mask = options.as_labels or ((array == 0) | (array == black)).all()
    return array if is_mask and np.mean(rim(array) == black) <= 0.5 else black - array, {}


def _sizes_mm(file: Any, series: Any) -> list[float]:
    """The voxel sizes that the file states, with NaN for those that it does not."""
    page, imagej = series.keyframe, file.imagej_metadata or {}
    if file.is_ome:
        pixels = ElementTree.fromstring(file.ome_metadata).findall("{*}Image/{*}Pixels")[
            file.series.index(series)
        ]
        return [
            float(pixels.get(f"PhysicalSize{axis}", "nan"))
            * mm_per(pixels.get(f"PhysicalSize{axis}Unit", "um"))
            for axis in "XYZ"
        ]
    sizes = [1 / resolution if resolution else np.nan for resolution in page.resolution]
    if "unit" in imagej:
        units = [str(imagej.get(key, imagej["unit"])) for key in ("unit", "yunit", "zunit")]
        sizes.append(abs(imagej.get("spacing", 1.0)))  # ImageJ leaves out a spacing of 1
        return [size * mm_per(unit) for size, unit in zip(sizes, units, strict=True)]
    # Dots per inch describe a print, not a patient, unless ITK wrote them. Some programs restate them in cm.
    if page.resolutionunit == RESUNIT.INCH and page.software.startswith("InsightToolkit"):
        return [size * mm_per("inch") for size in sizes]
    mm = mm_per(getattr(page.resolutionunit, "name", ""))
    is_print = sizes[0] == 1 or np.isclose(mm_per("inch") / (sizes[0] * mm), _PRINT_DPI, rtol=1e-3).any()
    return [] if is_print or page.resolutionunit == RESUNIT.INCH else [size * mm for size in sizes]
