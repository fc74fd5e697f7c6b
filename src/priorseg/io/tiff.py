"""TIFF, one page or a stack."""

from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import tifffile

from priorseg.errors import InputError
from priorseg.image.grid import Grid, by
from priorseg.image.image import Image
from priorseg.io.colour import grey
from priorseg.io.limits import check_size

_MM_PER_UNIT = {"mm": 1.0, "cm": 10.0, "um": 1e-3, "micron": 1e-3, "\\u00B5m": 1e-3, "nm": 1e-6}


def read(path: Path) -> Image:
    with tifffile.TiffFile(path) as file:
        series = file.series[0]
        check_size(series.shape)
        # Pages that were saved one by one come as a series each.
        pages = len(file.series) > 1 and all(other.shape == series.shape for other in file.series)
        check_size((len(file.series) if pages else 1, *series.shape))
        array = np.stack([other.asarray() for other in file.series]) if pages else series.asarray()
        if array.size < (file.imagej_metadata or {}).get("images", 0) * file.pages.first.size:
            raise EOFError("the stack ends early")
        if "S" in series.axes:
            samples = np.moveaxis(array, series.axes.index("S") - series.ndim, -1)
            array = grey(samples) if samples.shape[-1] >= 3 else samples[..., 0]
        if array.ndim > 3:
            raise InputError(
                f"It holds several volumes ({by(array.T.shape)}). Save the one you need on its own."
            )
        return Image(array.T, grid=Grid.from_spacing(array.T.shape, _spacing(file)[: array.ndim], "lps"))


def write(file: BinaryIO, image: Image, name: str) -> None:
    column, row, gap = (*image.grid.spacing, 1.0)[:3]
    description = tifffile.imagej_description(
        image.array.T.shape, "ZYX"[-image.grid.ndim :], unit="mm", spacing=gap
    )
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
        return [1.0, 1.0, 1.0]
    sizes = *(1 / resolution for resolution in file.pages.first.resolution), metadata.get("spacing", 1.0)
    return [size * _MM_PER_UNIT[metadata["unit"]] for size in sizes]
