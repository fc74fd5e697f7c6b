"""The images of SimpleITK and nibabel. Neither library is loaded unless the caller uses it."""

import math
import sys
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from priorseg.errors import InputError
from priorseg.image.colours import grey
from priorseg.image.grid import LPS_TO_RAS, Grid, by
from priorseg.image.units import PIXEL, UNIT_KEY, sized

_MODALITY = "0008|0060"


class Unpacked(NamedTuple):
    """Voxels in our order of axes, and what their image said of them."""

    array: np.ndarray
    grid: Grid | None = None
    modality: str | None = None


def unpacked(image: Any) -> Unpacked:
    """The parts of another library's image, or of a bare array."""
    if (sitk := sys.modules.get("SimpleITK")) and isinstance(image, sitk.Image):
        return _from_simpleitk(image, sitk.GetArrayFromImage(image))
    if (spatial := sys.modules.get("nibabel.spatialimages")) and isinstance(image, spatial.SpatialImage):
        return _from_nibabel(image)
    return Unpacked(np.asarray(image))


def storable(array: np.ndarray) -> np.ndarray:
    """The array in a type that files and other libraries have."""
    plain = {"bool": "uint8", "float16": "float32"}.get(array.dtype.name, array.dtype.name)
    return array.astype(plain, copy=False)


def to_nibabel(array: np.ndarray, grid: Grid) -> Any:
    import nibabel as nib

    from priorseg.image.nifti_header import header_of

    array = storable(array)
    header = header_of(grid, array.dtype)
    kind = nib.Nifti2Image if isinstance(header, nib.Nifti2Header) else nib.Nifti1Image
    return kind(array, header.get_best_affine(), header)


def to_simpleitk(array: np.ndarray, grid: Grid, modality: str | None) -> Any:
    import SimpleITK

    grid = grid.in_itk
    array = storable(array if grid.is_flat else np.atleast_3d(array))
    affine = LPS_TO_RAS @ grid.affine
    steps = affine[: array.ndim, : array.ndim]
    spacing = np.linalg.norm(steps, axis=0)
    image = SimpleITK.GetImageFromArray(array.T, isVector=False)
    image.SetSpacing(spacing.tolist())
    image.SetDirection((steps / spacing).ravel().tolist())
    image.SetOrigin(affine[: array.ndim, 3].tolist())
    if modality:
        image.SetMetaData(_MODALITY, modality)
    if not grid.calibrated:
        image.SetMetaData(UNIT_KEY, PIXEL)
    return image


def _from_simpleitk(image: Any, array: np.ndarray) -> Unpacked:
    def said(key: str) -> str | None:
        return image.GetMetaData(key).strip() if image.HasMetaDataKey(key) else None

    stored, components = image.GetDimension(), image.GetNumberOfComponentsPerPixel()
    if components in (3, 4) and array.dtype == np.uint8:
        array = grey(array)
    elif components > 1:
        raise InputError(
            f"Expected one value a voxel, got {components}. Pick one with SimpleITK.VectorIndexSelectionCast."
        )
    array = _one_volume(array.T, "image[:, :, :, 0]")
    ndim = array.ndim
    steps = (np.reshape(image.GetDirection(), (stored, stored)) * image.GetSpacing())[:ndim, :ndim].T
    grid = Grid.from_steps(array.shape, steps, image.GetOrigin()[:ndim], LPS_TO_RAS)
    if ndim == 2 and np.array_equal(grid.affine, LPS_TO_RAS):
        grid = sized(array.shape)  # what ITK gives a picture that states no geometry
    return Unpacked(
        array, replace(grid, calibrated=grid.calibrated and said(UNIT_KEY) != PIXEL), said(_MODALITY)
    )


def _from_nibabel(image: Any) -> Unpacked:
    from nibabel import Nifti1Header

    from priorseg.image.nifti_header import grid_of

    # A copy, since nibabel maps the file, which may change.
    array, header = _one_volume(np.array(image.dataobj), "image.slicer[..., 0]"), image.header
    if array.dtype.names:
        array = grey(np.stack([array[band] for band in "RGB"], axis=-1))
    affine = header.get_best_affine() if image.affine is None else image.affine
    if isinstance(header, Nifti1Header) and np.allclose(affine, header.get_best_affine(), atol=1e-4):
        comments = (each.get_content() for each in header.extensions if each.get_code() == 6)
        return Unpacked(array, grid_of(header, array.shape, b"".join(comments)))
    return Unpacked(array, Grid(array.shape, affine))


def _one_volume(array: np.ndarray, how: str) -> np.ndarray:
    if math.prod(array.shape[3:]) > 1:
        raise InputError(f"Expected one volume, got an image of {by(array.shape)}. Pick one, as in {how}.")
    return array.reshape(array.shape[:3])
