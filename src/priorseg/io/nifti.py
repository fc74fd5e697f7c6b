"""NIfTI-1 and NIfTI-2, plain or gzipped."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, BinaryIO

import nibabel as nib
import numpy as np
from isal import igzip

from priorseg.errors import InputError
from priorseg.image.grid import Grid, by
from priorseg.image.image import Image
from priorseg.io.limits import check_size

_MM_PER_UNIT = {"meter": 1000.0, "micron": 0.001}
# Only these fields pass from a scan to its mask. The others may hold text about the patient.
_GEOMETRY = (
    *("pixdim", "xyzt_units", "qform_code", "sform_code", "srow_x", "srow_y", "srow_z"),
    *("quatern_b", "quatern_c", "quatern_d", "qoffset_x", "qoffset_y", "qoffset_z"),
)
_CHUNK_BYTES = 1 << 20


class Forms(dict[str, Any]):
    """A header's qform and sform. Viewers differ on which to believe, so a mask repeats both."""


def read(path: Path) -> Image:
    with igzip.open(path) if _is_gzipped(path.name) else path.open("rb") as file:
        header = _read_header(file)
        shape = header.get_data_shape()
        check_size(shape)
        if max(shape[3:], default=1) > 1:
            raise InputError(f"It holds several volumes ({by(shape)}). Save the one you need as a 3-D file.")
        file.seek(max(header.get_data_offset(), header.single_vox_offset))
        array = _read_voxels(file, shape[:3], header.get_data_dtype())
    slope, intercept = header.get_slope_inter()
    if slope is not None and (slope, intercept) != (1, 0):
        array = array * np.float32(slope) + np.float32(intercept)
    affine = header.get_best_affine()
    affine[:3] *= _MM_PER_UNIT.get(header.get_xyzt_units()[0], 1.0)
    if array.ndim == 2 and not affine[:3, 2].any():
        normal = np.cross(affine[:3, 0], affine[:3, 1])
        affine[:3, 2] = normal / np.linalg.norm(normal)
    forms = Forms({name: header[name].copy() for name in _GEOMETRY})
    return Image(
        array, grid=Grid(array.shape, affine, bool(forms["qform_code"] or forms["sform_code"]), forms)
    )


def write(file: BinaryIO, image: Image, name: str) -> None:
    grid, header = image.grid, nib.Nifti1Header()
    header.set_data_shape(grid.shape)
    header.set_data_dtype(image.array.dtype)
    header.set_data_offset(header.single_vox_offset)
    if isinstance(grid.header, Forms):
        for field, value in grid.header.items():
            header[field] = value
    else:
        header.set_xyzt_units("mm")
        header.set_qform(grid.affine, "scanner")
        header.set_sform(grid.affine, "scanner")
        if not np.allclose(header.get_qform(), grid.affine, atol=1e-3):  # a qform cannot hold shear
            header["qform_code"] = 0
    stream: AbstractContextManager[Any] = nullcontext(file)
    if _is_gzipped(name):
        stream = igzip.IGzipFile("", "wb", 1, file, mtime=0)
    with stream as target:
        header.write_to(target)
        for plane in image.array.T:
            target.write(plane.tobytes())


def _is_gzipped(name: str) -> bool:
    return name.lower().endswith(".gz")


def _read_header(file: BinaryIO) -> Any:
    start = file.read(nib.Nifti2Header.sizeof_hdr)
    for kind in nib.Nifti1Header, nib.Nifti2Header:
        if kind.may_contain_header(start):
            return kind(start[: kind.sizeof_hdr])
    raise InputError("It has no NIfTI header. Check that the name's ending matches the file's format.")


def _read_voxels(file: BinaryIO, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    array = np.empty(shape[::-1], dtype)
    buffer = array.reshape(-1).view(np.uint8)
    for start in range(0, len(buffer), _CHUNK_BYTES):
        chunk = buffer[start : start + _CHUNK_BYTES]
        if file.readinto(chunk) < len(chunk):  # type: ignore[attr-defined]
            raise EOFError("the voxels end early")
    file.read(1)  # reaching the end makes gzip verify its checksum
    return array.T.astype(dtype.newbyteorder("="), copy=False)
