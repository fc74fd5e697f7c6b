"""``read`` and ``write``, which choose a format by the file's name."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib import import_module
from os import PathLike
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from priorseg.choices import Wanted, check_found, chosen, parse_choices
from priorseg.errors import InputError
from priorseg.image.foreign import storable
from priorseg.image.grid import Grid
from priorseg.image.image import Image, as_image
from priorseg.io.atomic import replacing
from priorseg.io.formats.voxels import partner
from priorseg.io.options import Options
from priorseg.io.walk import files_under, is_special
from priorseg.segments import Segments

# A format's module is imported on use: its library takes longer to load than a slice takes to segment.
_BOTH_WAYS = {
    **dict.fromkeys((".nii", ".nii.gz"), "nifti"),
    **dict.fromkeys((".seg.nrrd", ".nrrd"), "nrrd"),
    ".mha": "metaimage",
    ".png": "picture",
    **dict.fromkeys((".tif", ".tiff"), "tiff"),
}
WRITERS = _BOTH_WAYS | {
    ".seg.dcm": "dicom.seg_writer",
    ".rtstruct.dcm": "dicom.rtstruct_writer",
    ".stl": "stl",
}
READERS = _BOTH_WAYS | {
    **dict.fromkeys((".hdr", ".hdr.gz"), "nifti"),
    ".nhdr": "nrrd",
    ".mhd": "metaimage",
    **dict.fromkeys((".jpg", ".jpeg"), "picture"),
    **dict.fromkeys((".seg.dcm", ".rtstruct.dcm", ".dcm", ".zip"), "dicom.scan"),
}


def read(
    path: str | PathLike[str],
    *,
    spacing: ArrayLike | None = None,
    series: str | int | None = None,
    volume: int | None = None,
    resample: bool = False,
    reference: Image | ArrayLike | PathLike[str] | None = None,
    labels: Wanted | None = None,
    allow_overlap: bool = False,
) -> Image:
    """Read a scan or a mask, indexed (column, row, slice).

    Args:
        path: A NIfTI, NRRD, MetaImage, TIFF, PNG, JPEG or DICOM file, or a folder or zip of DICOM files.
        spacing: The voxel size in mm, for a file that has none. It overrides one that the file has.
        series: Which DICOM series, by its number, its UID or part of its description.
        volume: Which volume of a 4-D file, from 0.
        resample: Interpolate DICOM slices that are unevenly spaced.
        reference: Read a mask, and place it on this scan's grid. An RTSTRUCT needs one.
        labels: Read a mask, and keep these structures: values, names, or "Liver,liver_ct=liver".
        allow_overlap: Give voxels that lie in two structures to the smaller one, and do not refuse.

    Returns:
        The voxels with their ``grid``; for a mask, with the ``names`` of its labels.

    Raises:
        InputError: If the file is missing, damaged or too large, or needs one of the choices above.

    Examples:
        >>> import numpy as np
        >>> import priorseg as ps
        >>> ps.write("slice.png", np.arange(6, dtype=np.uint8).reshape(2, 3))
        >>> ps.read("slice.png", spacing=0.5).grid.spacing
        (0.5, 0.5)
    """
    is_mask = reference is not None or labels is not None
    found = load(Path(path), Options(spacing, series, volume, resample, is_mask))
    if isinstance(found, Image) and not is_mask:
        return found
    grid = None if reference is None else image_of(reference).grid
    with explained(Path(path)):
        segments = Segments.of(found, exact=False) if isinstance(found, Image) else found
        if labels is not None:
            choices = parse_choices(labels)
            check_found(choices, [segments.items], "It holds no")
            segments = chosen(segments, choices)
        return segments.flattened(grid, allow_overlap, each_one=labels is not None)


def image_of(source: Any) -> Image:
    """An image of any library, a bare array, or the file at a path."""
    return read(source) if isinstance(source, str | PathLike) else as_image(source)


def load(path: Path, options: Options, files: Sequence[Path] = ()) -> Image | Segments:
    """What a file holds, as it holds it. ``files`` picks out one series among those of a folder."""
    with explained(path):
        if not path.exists():
            raise InputError("There is no such file. Check the path.")
        if is_special(path):
            raise InputError("It is a pipe or a device. Save the image as a file.")
        module = _reader(path)
        found: Image | Segments = module.read_files(files, options) if files else module.read(path, options)
    if isinstance(found, Segments):
        # Structures are decoded only when they are drawn.
        return replace(
            found, items=tuple(each._replace(draw=explained(path)(each.draw)) for each in found.items)
        )
    return found if options.spacing is None else _respaced(found, options.spacing)


def files_of(path: Path) -> list[Path]:
    """Every file whose bytes a read of ``path`` uses. Of a file that cannot be read, that is only itself."""
    if os.path.isdir(path):  # noqa: PTH112 (it never raises)
        return files_under(path)
    others = []
    with suppress(InputError), explained(path):
        if path.is_file() and (data_files := getattr(_reader(path), "data_files", None)):
            others = data_files(path)
    return list(dict.fromkeys([path, *others]))


def _reader(path: Path) -> ModuleType:
    # DICOM files go by any name.
    name = "dicom.scan" if path.is_dir() else READERS.get(ending(path), "dicom.scan")
    return import_module(f"priorseg.io.formats.{'nifti' if partner(path, '.hdr') else name}")


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn whatever goes wrong with reading a file into an InputError that names it."""
    try:
        yield
    except InputError as error:
        if not str(error).startswith(f"Cannot read {path}"):
            error.args = (f"Cannot read {path}. {error}",)
        raise
    except FileNotFoundError as error:
        raise InputError(f"Cannot read {path}. There is no such file. Check the path.") from error
    except PermissionError as error:
        raise InputError(f"Cannot read {path}: permission denied. Check the file's access rights.") from error
    except MemoryError:
        raise
    except Exception as error:  # each library has its own family of errors for a broken file
        raise InputError(
            f"Cannot read {path}: it is damaged, cut short or stored in an unsupported way ({error}). "
            "Copy or export it again."
        ) from error


def write(path: str | PathLike[str], image: Image | ArrayLike | PathLike[str]) -> None:
    """Write ``image`` in the format that the name ends with. The file appears whole or not at all.

    Args:
        path: The only file that is made, with any folders above it. It ends with .nii, .nii.gz, .nrrd, .mha,
            .png or .tif, or for a mask with .seg.nrrd, .stl, .seg.dcm or .rtstruct.dcm.
        image: A scan or a mask. The two DICOM formats need a mask on the grid of a DICOM scan.

    Raises:
        InputError: If the ending is unknown, the format cannot hold the image, or the file is protected.

    Examples:
        >>> import numpy as np
        >>> import priorseg as ps
        >>> ps.write("mask.seg.nrrd", ps.Image(np.eye(3, dtype=np.uint8), names={1: "rib"}))
        >>> ps.read("mask.seg.nrrd").names
        {1: 'rib'}
    """
    path, image = Path(path), image_of(image)
    check_ending(path)
    image = Image(storable(image.array), grid=image.grid, names=image.names, codings=image.codings)
    with replacing(path) as file:
        import_module(f"priorseg.io.formats.{WRITERS[ending(path)]}").write(file, image, path.name)


def check_ending(path: Path) -> None:
    """Refuse a name that ``write`` has no format for."""
    if ending(path) not in WRITERS:
        raise InputError(f"Cannot tell which format to write {path} in. End it with {', '.join(WRITERS)}.")


def ending(path: Path) -> str:
    """The ending that names the file's format, in lower case, or "" if it has none."""
    return max(
        (known for known in READERS | WRITERS if path.name.lower().endswith(known)), key=len, default=""
    )


def _respaced(image: Image, spacing: ArrayLike) -> Image:
    grid = image.grid
    affine = grid.affine.copy()
    affine[:3, : grid.ndim] *= np.divide(Grid.from_spacing(grid.shape, spacing).spacing, grid.spacing)
    grid = replace(grid, affine=affine, header=None, calibrated=True, itk_affine=None)
    return Image(image.array, grid=grid, modality=image.modality, names=image.names)
