"""Plain runs of voxels, first axis fastest, as NIfTI, NRRD and MetaImage store them."""

from pathlib import Path
from typing import Any

import numpy as np

from priorseg.errors import InputError

_CHUNK_BYTES = 1 << 20


def read_voxels(stream: Any, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Read no more than the header promised, however far a compressed stream would unpack."""
    array = np.empty(shape[::-1], dtype)
    buffer = array.reshape(-1).view(np.uint8)
    for start in range(0, len(buffer), _CHUNK_BYTES):
        chunk = buffer[start : start + _CHUNK_BYTES]
        if stream.readinto(chunk) < len(chunk):
            raise EOFError("the voxels end early")
    stream.read(1)  # reaching the end makes a compressed stream verify its checksum
    return array.T.astype(dtype.newbyteorder("="), copy=False)


def write_voxels(stream: Any, array: np.ndarray) -> None:
    for plane in array.T:
        stream.write(plane.astype(plane.dtype.newbyteorder("<"), copy=False).tobytes())


def data_file(header: Path, name: str) -> Path:
    """The file that a detached header names. A header may not reach outside its own folder."""
    path = header.parent / name
    if Path(name).is_absolute() or ".." in Path(name).parts or not path.is_file():
        raise InputError(f"Its voxels should be in one file beside it, {name}. Put that file there.")
    return path
