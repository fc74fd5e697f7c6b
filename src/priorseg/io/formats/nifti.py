"""NIfTI-1 and NIfTI-2, plain or gzipped, in one file or a pair of .hdr and .img; and Analyze 7.5."""

import math
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Any, BinaryIO

import nibabel as nib
import numpy as np
from isal import igzip

from priorseg.errors import InputError
from priorseg.image.image import Image
from priorseg.image.nifti_header import grid_of, header_of
from priorseg.io.formats.colour import from_colours
from priorseg.io.formats.voxels import check_end, partner, read_voxels, write_voxels
from priorseg.io.limits import check_size
from priorseg.io.names import NAMES_KEY, decode_names, encode_names
from priorseg.io.options import Options

_NAMES = re.compile(NAMES_KEY.encode() + rb"=(.*)\n")
_MOST_HEADER_BYTES = 1 << 26


def read(path: Path, options: Options) -> Image:
    pair = data_files(path)
    with ExitStack() as stack:
        file = stack.enter_context(_opened(pair[0] if pair else path))
        header = _read_header(file, bool(pair))
        # Some writers leave 0 for the length of an axis that they do not use.
        shape = tuple(length or int(axis > 1) for axis, length in enumerate(header.get_data_shape()))
        check_size(shape)
        start = max(header.get_data_offset(), 0 if pair else header.single_vox_offset)
        if start > _MOST_HEADER_BYTES:
            raise ValueError("the header claims to be longer than any real one")
        file.seek(header.sizeof_hdr)
        extensions = file.read(_MOST_HEADER_BYTES if pair else start - header.sizeof_hdr)
        if pair:
            file = stack.enter_context(_opened(pair[1]))
        array = _volume(file, start, shape, header.get_data_dtype(), options)
    found = _NAMES.search(extensions)
    names = decode_names(found[1].decode() if found else None)
    slope, intercept = (np.nan_to_num(header[key], posinf=0, neginf=0) for key in ("scl_slope", "scl_inter"))
    if array.dtype.names:
        array, names = from_colours(np.stack([array[band] for band in "RGB"], axis=-1), options.as_labels)
    elif slope and (slope, intercept) != (1, 0):
        array = array * np.float32(slope) + np.float32(intercept)
        # Labels that a writer scaled to fill its integers are each within half a step of a whole number.
        if options.as_labels and np.abs(array - np.rint(array)).max() <= 0.51 * abs(slope) < 0.25:
            array = np.rint(array)
    return Image(array, grid=grid_of(header, array.shape, extensions), names=names)


def data_files(path: Path) -> list[Path]:
    """The header and the voxels of a pair, given either. A .nii file has neither."""
    if path.name.lower().endswith((".nii", ".nii.gz")):
        return []
    header, voxels = partner(path, ".hdr"), partner(path, ".img")
    if not (header and voxels):
        raise InputError("Its voxels should be in an .img file of the same name. Put that file beside it.")
    return [header, voxels]


def write(file: BinaryIO, image: Image, name: str) -> None:
    header = header_of(image.grid, image.array.dtype)
    if image.names:
        text = f"{NAMES_KEY}={encode_names(image.names)}\n"
        header.extensions.append(nib.nifti1.Nifti1Extension("comment", text.encode()))
    stream: AbstractContextManager[Any] = nullcontext(file)
    if name.lower().endswith(".gz"):
        stream = igzip.IGzipFile("", "wb", 1, file, mtime=0)
    with stream as target:
        header.write_to(target)
        write_voxels(target, image.array)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    """Browsers and archives pack and unpack files without renaming them, so the content decides."""
    with path.open("rb") as file:
        is_packed = file.peek().startswith(b"\x1f\x8b\x08")
        with igzip.open(file) if is_packed else nullcontext(file) as stream:
            yield stream


def _read_header(file: BinaryIO, is_pair: bool) -> Any:
    start = file.read(nib.Nifti2Header.sizeof_hdr)
    for kind in nib.Nifti1Header, nib.Nifti2Header:
        if kind.may_contain_header(start):
            return kind(start[: kind.sizeof_hdr], check=False)
    if is_pair and nib.AnalyzeHeader.may_contain_header(start):
        header = nib.Nifti1Header(start[: nib.Nifti1Header.sizeof_hdr], check=False)
        # Analyze has other fields in these places, and its programs never agreed on left and right.
        header["qform_code"] = header["sform_code"] = header["xyzt_units"] = 0
        return header
    raise InputError("It has no NIfTI header. Check that the name's ending matches the file's format.")


def _volume(file: Any, start: int, shape: tuple[int, ...], dtype: np.dtype, options: Options) -> np.ndarray:
    size, volumes = math.prod(shape[:3]) * dtype.itemsize, math.prod(shape[3:])
    chosen = options.volume_among(volumes)
    file.seek(start + chosen * size)
    array = read_voxels(file, shape[:3], dtype)
    if chosen < volumes - 1:
        file.seek(start + volumes * size - dtype.itemsize)
        read_voxels(file, (1,), dtype)
    check_end(file)
    return array
