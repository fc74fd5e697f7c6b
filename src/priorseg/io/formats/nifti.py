"""NIfTI-1 and NIfTI-2, plain or gzipped."""

import math
import re
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, BinaryIO

import nibabel as nib
import numpy as np
from isal import igzip

from priorseg.errors import InputError
from priorseg.image.grid import Grid
from priorseg.image.image import Image
from priorseg.io.formats.colour import grey
from priorseg.io.formats.voxels import read_voxels, write_voxels
from priorseg.io.limits import check_size
from priorseg.io.names import NAMES_KEY, decode_names, encode_names
from priorseg.io.options import Options
from priorseg.io.units import PIXEL, UNIT_KEY

_MM_PER_UNIT = {"meter": 1000.0, "micron": 0.001}
# Only these fields pass from a scan to its mask. The others may hold text about the patient.
_GEOMETRY = (
    *("pixdim", "xyzt_units", "qform_code", "sform_code", "srow_x", "srow_y", "srow_z"),
    *("quatern_b", "quatern_c", "quatern_d", "qoffset_x", "qoffset_y", "qoffset_z"),
)
_NAMES = re.compile(NAMES_KEY.encode() + rb"=(.*)\n")
_IN_PIXELS = f"{UNIT_KEY}={PIXEL}\n".encode()
_MOST_HEADER_BYTES = 1 << 26


class Forms(dict[str, Any]):
    """A header's qform and sform. Viewers differ on which to believe, so a mask repeats both."""


def read(path: Path, options: Options) -> Image:
    with igzip.open(path) if _is_gzipped(path.name) else path.open("rb") as file:
        header = _read_header(file)
        shape, dtype = header.get_data_shape(), header.get_data_dtype()
        check_size(shape)
        start, volumes = max(header.get_data_offset(), header.single_vox_offset), math.prod(shape[3:])
        if start > _MOST_HEADER_BYTES:
            raise ValueError("the header claims to be longer than any real one")
        file.seek(header.single_vox_offset)
        extensions = file.read(start - header.single_vox_offset)
        size = math.prod(shape[:3]) * dtype.itemsize
        file.seek(start + options.volume_among(volumes) * size)
        array = read_voxels(file, shape[:3], dtype)
        if volumes > 1:
            file.seek(start + volumes * size - dtype.itemsize)
            read_voxels(file, (1,), dtype)
    if array.dtype.names:
        array = grey(np.stack([array[band] for band in "RGB"], axis=-1))
    slope, intercept = header.get_slope_inter()
    if slope is not None and (slope, intercept) != (1, 0):
        array = array * np.float32(slope) + np.float32(intercept)
    affine = header.get_best_affine()
    affine[:3] *= _MM_PER_UNIT.get(header.get_xyzt_units()[0], 1.0)
    if array.ndim == 2 and not affine[:3, 2].any():
        normal = np.cross(affine[:3, 0], affine[:3, 1])
        affine[:3, 2] = normal / np.linalg.norm(normal)
    forms = Forms({name: header[name].copy() for name in _GEOMETRY})
    placed, names = bool(forms["qform_code"] or forms["sform_code"]), _NAMES.search(extensions)
    stated = placed or bool(forms["xyzt_units"] % 8 or (forms["pixdim"][1 : array.ndim + 1] != 1).any())
    grid = Grid(array.shape, affine, placed, forms, calibrated=stated and _IN_PIXELS not in extensions)
    return Image(array, grid=grid, names=decode_names(names[1].decode() if names else None))


def write(file: BinaryIO, image: Image, name: str) -> None:
    grid, header = image.grid, nib.Nifti1Header(endianness="<")
    header.set_data_shape(grid.shape)
    header.set_data_dtype(image.array.dtype)
    if image.names:
        text = f"{NAMES_KEY}={encode_names(image.names)}\n"
        header.extensions.append(nib.nifti1.Nifti1Extension("comment", text.encode()))
    if not grid.calibrated:
        header.extensions.append(nib.nifti1.Nifti1Extension("comment", _IN_PIXELS))
    if isinstance(grid.header, Forms):
        for field, value in grid.header.items():
            header[field] = value
    else:
        header.set_xyzt_units("mm" if grid.calibrated else "unknown")
        header.set_qform(grid.affine, "scanner")
        header.set_sform(grid.affine, "scanner")
        if not np.allclose(header.get_qform(), grid.affine, atol=1e-3):  # a qform cannot hold shear
            header["qform_code"] = 0
    stream: AbstractContextManager[Any] = nullcontext(file)
    if _is_gzipped(name):
        stream = igzip.IGzipFile("", "wb", 1, file, mtime=0)
    with stream as target:
        header.write_to(target)
        write_voxels(target, image.array)


def _is_gzipped(name: str) -> bool:
    return name.lower().endswith(".gz")


def _read_header(file: BinaryIO) -> Any:
    start = file.read(nib.Nifti2Header.sizeof_hdr)
    for kind in nib.Nifti1Header, nib.Nifti2Header:
        if kind.may_contain_header(start):
            return kind(start[: kind.sizeof_hdr])
    raise InputError("It has no NIfTI header. Check that the name's ending matches the file's format.")
