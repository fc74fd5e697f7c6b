"""``read`` and ``write``, which choose a format by the file's name."""

from dataclasses import replace
from importlib import import_module
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from priorseg.errors import InputError
from priorseg.image.grid import Grid
from priorseg.image.image import Image, as_image
from priorseg.io.atomic import replacing

# A format's module is imported on use: its library takes longer to load than a slice takes to segment.
_WRITERS = {".nii": "nifti", ".nii.gz": "nifti", ".png": "picture", ".tif": "tiff", ".tiff": "tiff"}
_READERS = _WRITERS | {".jpg": "picture", ".jpeg": "picture", ".dcm": "dicom"}


def read(path: str | PathLike[str], *, spacing: ArrayLike | None = None) -> Image:
    """Read a NIfTI, PNG, JPEG, TIFF or single DICOM file, indexed (column, row, slice).

    ``spacing`` gives the voxel size in mm for a file that has none, and overrides one that it has.
    """
    path = Path(path)
    if not path.is_file():
        cause = "It is a folder. Name one file" if path.is_dir() else "There is no such file. Check the path"
        raise InputError(f"Cannot read {path}. {cause}.")
    # DICOM files go by any name.
    module = import_module(f"priorseg.io.{_READERS.get(ending(path), 'dicom')}")
    try:
        image: Image = module.read(path)
    except InputError as error:
        raise InputError(f"Cannot read {path}. {error}") from error
    except PermissionError as error:
        raise InputError(f"Cannot read {path}: permission denied. Check the file's access rights.") from error
    except Exception as error:  # each library has its own family of errors for a broken file
        raise InputError(
            f"Cannot read {path}: it is damaged, cut short or stored in an unsupported way ({error}). "
            "Copy or export it again."
        ) from error
    return image if spacing is None else _respaced(image, spacing)


def write(path: str | PathLike[str], image: Image | ArrayLike) -> None:
    """Write ``image`` as .nii, .nii.gz, .png or .tif. The file appears whole or not at all."""
    path, image = Path(path), as_image(image)
    check_ending(path)
    if image.array.dtype == bool:
        image = image.with_array(image.array.view(np.uint8))
    with replacing(path) as file:
        import_module(f"priorseg.io.{_WRITERS[ending(path)]}").write(file, image, path.name)


def check_ending(path: Path) -> None:
    """Refuse a name that ``write`` has no format for."""
    if ending(path) not in _WRITERS:
        raise InputError(f"Cannot tell which format to write {path} in. End it with {', '.join(_WRITERS)}.")


def ending(path: Path) -> str:
    """The ending that names the file's format, in lower case, or "" if it has none."""
    return next((known for known in _READERS if path.name.lower().endswith(known)), "")


def _respaced(image: Image, spacing: ArrayLike) -> Image:
    grid = image.grid
    affine = grid.affine.copy()
    affine[:3, : grid.ndim] *= np.divide(Grid.from_spacing(grid.shape, spacing).spacing, grid.spacing)
    return Image(image.array, grid=replace(grid, affine=affine, header=None), modality=image.modality)
