"""An array on a grid."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from priorseg.errors import InputError
from priorseg.image import foreign
from priorseg.image.coding import Coding
from priorseg.image.grid import Grid


class Image:
    """A 2-D or 3-D array with its place in the patient.

    Give one of ``affine`` (indices to RAS mm), ``spacing`` (mm an axis) or ``grid``; with none, voxels are
    1 mm. ``modality`` is the DICOM code, such as "CT", where the file has one. A mask's ``names`` say
    what its label values stand for, and ``selective`` that it shows only what someone chose to contour.
    Its ``codings`` keep what a DICOM file said of each label, for when it is written as DICOM again.

    ``array`` may be a SimpleITK or a nibabel image, which brings its own grid.
    """

    def __init__(
        self,
        array: ArrayLike,
        affine: ArrayLike | None = None,
        spacing: ArrayLike | None = None,
        *,
        grid: Grid | None = None,
        modality: str | None = None,
        names: Mapping[int, str] | None = None,
        selective: bool = False,
        codings: Mapping[int, Coding] | None = None,
    ) -> None:
        self.array, own_grid, own_modality = foreign.unpacked(array)
        if self.array.dtype.kind not in "biuf":
            raise InputError(
                f"Expected an array of real numbers, got {self.array.dtype}. Open files with priorseg.read."
            )
        if sum(given is not None for given in (affine, spacing, grid)) > 1:
            raise InputError("Give only one of affine, spacing and grid: each of them fixes the voxel size.")
        if affine is not None:
            grid = Grid(self.array.shape, np.asarray(affine))
        elif grid is None and spacing is None:
            grid = own_grid
        self.grid = grid or Grid.from_spacing(self.array.shape, 1.0 if spacing is None else spacing)
        if self.grid.shape != self.array.shape:
            raise InputError(
                f"Expected an array of the grid's shape {self.grid.shape}, got {self.array.shape}."
            )
        self.modality, self.selective = modality or own_modality, selective
        self.codings = dict(codings or {})
        self.names = {int(value): str(name) for value, name in (names or {}).items()}

    def with_array(self, array: ArrayLike, names: Mapping[int, str] | None = None) -> Image:
        """Other values, such as a mask, on the same grid."""
        return Image(array, grid=self.grid, names=names)

    def to_nibabel(self) -> Any:
        """The voxels and their place as a ``nibabel.Nifti1Image``."""
        return foreign.to_nibabel(self.array, self.grid)

    def to_simpleitk(self) -> Any:
        """The voxels and their place as a ``SimpleITK.Image``. That library must be installed."""
        return foreign.to_simpleitk(self.array, self.grid, self.modality)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.array, dtype, copy=copy)

    def _repr_html_(self) -> str:
        from priorseg.report.notebook import image_html

        return image_html(self)

    def __repr__(self) -> str:
        return f"Image({self.array.dtype}, {self.grid})"


def as_image(image: Image | ArrayLike) -> Image:
    """The image itself, another library's image, or a bare array as 1 mm voxels."""
    return image if isinstance(image, Image) else Image(image)
