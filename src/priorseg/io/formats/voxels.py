"""Plain runs of voxels, first axis fastest, as NIfTI, NRRD and MetaImage store them."""

import math
import os
import re
from io import BufferedReader
from pathlib import Path
from typing import Any

import numpy as np

from priorseg.errors import InputError

_CHUNK_BYTES = 1 << 20


def read_voxels(stream: Any, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Read no more than the header promised, however far a compressed stream would unpack."""
    if isinstance(stream, BufferedReader) and _bytes_left(stream) < math.prod(shape) * dtype.itemsize:
        raise EOFError("the voxels end early")  # before memory is spent on them
    array = np.empty(shape[::-1], dtype)
    buffer = array.reshape(-1).view(np.uint8)
    for start in range(0, len(buffer), _CHUNK_BYTES):
        chunk = buffer[start : start + _CHUNK_BYTES]
        if stream.readinto(chunk) < len(chunk):
            raise EOFError("the voxels end early")
    return array.T.astype(dtype.newbyteorder("="), copy=False)


def check_end(stream: Any) -> None:
    """Read on past the voxels, since a compressed stream verifies its checksum only at its end."""
    if not isinstance(stream, BufferedReader) and len(stream.read(_CHUNK_BYTES)) == _CHUNK_BYTES:
        raise ValueError("it unpacks to more than its header says")


def read_text_voxels(file: Any, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    numbers = np.array(file.read().replace(b",", b" ").split(), float)
    return numbers.astype(dtype.newbyteorder("=")).reshape(shape, order="F")


def seek_last(stream: Any, size: int) -> None:
    """Go to the last ``size`` bytes, where a header says that its voxels are."""
    here = stream.tell()
    if (end := stream.seek(0, os.SEEK_END)) - size < here:
        raise EOFError("the voxels end early")
    stream.seek(end - size)


def _bytes_left(file: BufferedReader) -> int:
    return os.fstat(file.fileno()).st_size - file.tell()


def write_voxels(stream: Any, array: np.ndarray) -> None:
    for plane in array.T:
        stream.write(plane.astype(plane.dtype.newbyteorder("<"), copy=False).tobytes())


def data_file(header: Path, name: str) -> Path:
    """The file that a detached header names. A header may not reach outside its own folder."""
    path = header.parent / name
    if Path(name).is_absolute() or ".." in Path(name).parts or not path.is_file():
        raise InputError(f"Its voxels should be in one file beside it, {name}. Put that file there.")
    return path


def partner(path: Path, ending: str) -> Path | None:
    """The .hdr or the .img, gzipped or not, of the pair that ``path`` is half of."""
    if not (found := re.fullmatch(r"(?i)(.*)\.(hdr|img)(\.gz)?", path.name)):
        return None
    if found[2].lower() == ending[1:]:
        return path
    endings = (ending, ending.upper(), f"{ending}.gz", f"{ending}.gz".upper())
    return next(filter(os.path.isfile, (path.with_name(found[1] + each) for each in endings)), None)
