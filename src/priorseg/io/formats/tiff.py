"""TIFF, one page or a stack."""

from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import tifffile

from priorseg.image.grid import Grid
from priorseg.image.image import Image
from priorseg.io.formats.colour import coloured_labels, grey
from priorseg.io.limits import check_size
from priorseg.io.names import NAMES_KEY, decode_names, encode_names
from priorseg.io.options import Options
from priorseg.io.units import PIXEL

_MM_PER_UNIT = {"mm": 1.0, "cm": 10.0, "um": 1e-3, "micron": 1e-3, "\\u00B5m": 1e-3, "nm": 1e-6}


def read(path: Path, options: Options) -> Image:
    with tifffile.TiffFile(path) as file:
        series = file.series[0]
        check_size(series.shape)
        # Pages that were saved one by one come as a series each.
        pages = len(file.series) > 1 and all(other.shape == series.shape for other in file.series)
        check_size((len(file.series) if pages else 1, *series.shape))
        array = np.stack([other.asarray() for other in file.series]) if pages else series.asarray()
        if array.size < (file.imagej_metadata or {}).get("images", 0) * file.pages.first.size:
            raise EOFError("the stack ends early")
        names, axes = decode_names((file.imagej_metadata or {}).get(NAMES_KEY)), "Z" * pages + series.axes
        if "S" in axes:
            samples, axes = np.moveaxis(array, axes.index("S"), -1), axes.replace("S", "")
            if samples.shape[-1] >= 3 and options.as_labels:
                array, names = coloured_labels(samples)
            else:
                array = grey(samples) if samples.shape[-1] >= 3 else samples[..., 0]
        # Times and channels count volumes. Unnamed axes are slices, from the innermost out.
        slices = max((axis for axis, name in enumerate(axes[:-2]) if name not in "TC"), default=None)
        others = [array.ndim - 1 - axis for axis in range(array.ndim - 2) if axis != slices]
        array = options.volume_of(array.T, others[::-1])
        spacing = _spacing(file)
        grid = Grid.from_spacing(array.shape, spacing[: array.ndim] or 1, "lps", bool(spacing))
        return Image(array, grid=grid, names=names)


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


def _spacing(file: Any) -> list[float]:
    """Voxel sizes as ImageJ states them. Plain dots per inch describe a print, not a patient."""
    metadata = file.imagej_metadata or {}
    if metadata.get("unit") not in _MM_PER_UNIT:
        return []
    sizes = *(1 / resolution for resolution in file.pages.first.resolution), metadata.get("spacing", 1.0)
    return [size * _MM_PER_UNIT[metadata["unit"]] for size in sizes]
