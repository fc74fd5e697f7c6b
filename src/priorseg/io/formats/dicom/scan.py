"""A DICOM file, or a folder or zip of them, as one image."""

from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np
from pydicom import uid

from priorseg.errors import InputError
from priorseg.image.image import Image
from priorseg.io.formats.dicom.folder import headers_in_zip, headers_of
from priorseg.io.formats.dicom.geometry import Source, grid_at, image_key, stack_grid, unplaced_grid
from priorseg.io.formats.dicom.header import LABEL_CLASSES, Header
from priorseg.io.formats.dicom.pixels import intensities
from priorseg.io.formats.dicom.stacks import choose, stacks_of
from priorseg.io.formats.dicom.volumes import volumes
from priorseg.io.limits import check_size
from priorseg.io.options import Options
from priorseg.io.walk import files_under
from priorseg.segments import Segments


def read(path: Path, options: Options) -> Image | Segments:
    if path.is_dir():
        return _opened(headers_of(files_under(path)), options)
    if path.suffix.lower() == ".zip":
        return _opened(headers_in_zip(path), options)
    header = Header.of(path)
    if header is None:
        raise InputError(
            "It is not a NIfTI, DICOM, NRRD, MetaImage, PNG, JPEG or TIFF file. Convert it to one of them."
        )
    if header.kind == uid.MediaStorageDirectoryStorage:
        return read(path.parent, options)
    return _opened([header], options)


def data_files(path: Path) -> list[Path]:
    """The images that a DICOMDIR stands for."""
    header = Header.of(path)
    return files_under(path.parent) if header and header.kind == uid.MediaStorageDirectoryStorage else []


def read_files(paths: Sequence[Path], options: Options) -> Image | Segments:
    """The files of a chosen series. Only a file with several stacks needs the choice again."""
    return _opened(headers_of(paths), options if len(paths) == 1 else replace(options, series=None))


def _opened(headers: Sequence[Header], options: Options) -> Image | Segments:
    scans = {header.path: header for header in headers if header.is_scan}
    if not scans and len(headers) == 1 and headers[0].kind in LABEL_CLASSES:
        module = "rtstruct" if headers[0].kind == uid.RTStructureSetStorage else "seg"
        segments: Segments = import_module(f"priorseg.io.formats.dicom.{module}").read(headers[0])
        return segments
    stack = choose(stacks_of(scans.values()), options.series)
    check_size((*stack.frames[0].shape, len(stack.frames)))
    every = volumes(stack.frames, scans)
    chosen = options.volume_among(len(every))
    frames = every[chosen]
    first, places = scans[frames[0].path], np.arange(len(frames), dtype=float)
    if not frames[0].position:
        grid = unplaced_grid(first, frames)
    elif len(frames) > 1:
        grid, places = stack_grid(frames, options.resample)
    else:
        grid = grid_at(frames[0], frames[0].normal * (first.length_mm("SliceThickness") or 1), None)
    keys = {image_key(scans[frame.path], frame): n for n, volume in enumerate(every) for frame in volume}
    source = Source([scans[frame.path] for frame in frames], frames, places, keys, chosen)
    values = _evened(intensities(source), places, options.as_labels)
    return Image(
        values.T.reshape(grid.shape), grid=replace(grid, header=source), modality=stack.modality or None
    )


def _evened(stack: np.ndarray, places: np.ndarray, nearest: bool) -> np.ndarray:
    """The slices at whole indices, from those at ``places``."""
    if np.array_equal(places, np.arange(len(stack))):
        return stack
    between = np.interp(np.arange(round(places[-1]) + 1), places, np.arange(len(stack)))
    if nearest:
        return np.asarray(stack[np.ceil(between - 0.5).astype(int)])
    even = np.empty((len(between), *stack.shape[1:]), np.float32)
    for plane, place in zip(even, between.round(4).tolist(), strict=True):
        plane[...] = stack[int(place)] * (1 - place % 1) + stack[int(np.ceil(place))] * (place % 1)
    return even
