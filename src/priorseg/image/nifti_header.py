"""Between a grid and the geometry in a NIfTI header, whether that is in a file or in a nibabel image."""

from dataclasses import replace
from typing import Any

import nibabel as nib
import numpy as np

from priorseg.image.grid import Grid
from priorseg.image.units import PIXEL, UNIT_KEY, sized

_MM_PER_UNIT_CODE = {1: 1000.0, 3: 0.001}
_SCANNER, _LAST_CODE = 1, 5
_QUATERNION = ("quatern_b", "quatern_c", "quatern_d")
# Only these fields pass from a scan to its mask. The others may hold text about the patient.
_GEOMETRY = (
    *("pixdim", "xyzt_units", "qform_code", "sform_code", "srow_x", "srow_y", "srow_z"),
    *(*_QUATERNION, "qoffset_x", "qoffset_y", "qoffset_z"),
)
_IN_PIXELS = f"{UNIT_KEY}={PIXEL}\n".encode()
_LONGEST_NIFTI1_AXIS = 32767


class Forms(dict[str, Any]):
    """A header's qform and sform. Viewers differ on which to believe, so a mask repeats both."""


def grid_of(header: Any, shape: tuple[int, ...], extensions: bytes) -> Grid:
    """The grid of the sform, else of the qform, else of the voxel sizes alone."""
    sizes = np.abs(header["pixdim"][1:4].astype(float))
    header = _mended(header)
    unit = int(header["xyzt_units"]) & 7
    scale = np.diag([*[_MM_PER_UNIT_CODE.get(unit, 1.0)] * 3, 1])
    sform, qform = (_usable(form(coded=True)[0], len(shape)) for form in (header.get_sform, header.get_qform))
    forms = Forms({name: header[name].copy() for name in _GEOMETRY})
    if sform is None:
        forms["sform_code"] = 0
    if (affine := qform if sform is None else sform) is None:
        # Writers that know no spacing leave ones, and no unit.
        stated = unit or (sizes[: len(shape)] != 1).any()
        grid = sized(shape, (sizes * scale[0, 0]).tolist() if stated else ())
        if grid.calibrated and len(shape) == 2:
            grid = replace(grid, affine=grid.affine @ np.diag([1, 1, header["pixdim"][3] * scale[0, 0], 1]))
        forms["pixdim"][1:4] = np.nan_to_num(sizes)
    else:
        grid = Grid(shape, scale @ affine)
        # ITK turns to the qform where the sform is not the scanner's, and differs in more than its signs.
        if qform is not None and forms["sform_code"] > _SCANNER and not np.allclose(abs(affine), abs(qform)):
            other = Grid(shape, scale @ qform)
            grid = grid if grid == other else replace(grid, itk_affine=other.affine)
    return replace(grid, header=forms, calibrated=grid.calibrated and _IN_PIXELS not in extensions)


def header_of(grid: Grid, dtype: np.dtype) -> Any:
    """A header that holds nothing but the grid and the type of its voxels."""
    kind = nib.Nifti1Header if max(grid.shape) <= _LONGEST_NIFTI1_AXIS else nib.Nifti2Header
    header = kind(endianness="<")
    header.set_data_shape(grid.shape)
    header.set_data_dtype(dtype)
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
    return header


def _mended(stored: Any) -> Any:
    """A copy in which the slips that ITK forgives mean what they mean to it."""
    header = stored.copy()
    sizes = np.abs(header["pixdim"][1:4])
    header["pixdim"][:4] = -1 if header["pixdim"][0] < 0 else 1, *np.where(sizes > 0, sizes, 1)
    units = int(header["xyzt_units"])
    header["xyzt_units"] = (units & 7 if units & 7 <= 3 else 0) | (units & 56 if units & 56 < 56 else 0)
    for code in "qform_code", "sform_code":
        header[code] *= 0 <= header[code] <= _LAST_CODE
    if (length := np.linalg.norm([float(header[part]) for part in _QUATERNION])) > 1:
        for part in _QUATERNION:
            header[part] /= length
    return header


def _usable(affine: np.ndarray | None, ndim: int) -> np.ndarray | None:
    if affine is None or not np.isfinite(affine).all():
        return None
    if ndim == 2 and not affine[:3, 2].any():
        normal = np.cross(affine[:3, 0], affine[:3, 1])
        affine[:3, 2] = normal / (np.linalg.norm(normal) or 1)
    return affine if np.linalg.matrix_rank(affine[:3, :3]) == 3 else None
