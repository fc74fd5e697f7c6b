"""MetaImage: .mha, or .mhd with its .raw."""

import io
import math
import re
import zlib
from contextlib import ExitStack
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from isal import isal_zlib

from priorseg.errors import InputError
from priorseg.image.grid import LPS_TO_RAS, Grid
from priorseg.image.image import Image
from priorseg.image.units import PIXEL, UNIT_KEY, in_mm
from priorseg.io.formats.colour import from_colours
from priorseg.io.formats.voxels import data_file, read_text_voxels, read_voxels, seek_last, write_voxels
from priorseg.io.limits import check_size
from priorseg.io.names import NAMES_KEY, decode_names, encode_names
from priorseg.io.options import Options

_TYPES = {
    **{"CHAR": "i1", "UCHAR": "u1", "SHORT": "i2", "USHORT": "u2", "INT": "i4", "UINT": "u4"},
    **{"LONG_LONG": "i8", "ULONG_LONG": "u8", "FLOAT": "f4", "DOUBLE": "f8", "LONG": "i4", "ULONG": "u4"},
}
# Each field's other names. Where a header has several, ITK takes the first of these.
_SYNONYMS = {
    "Offset": ("Origin", "Offset", "Position", "ImagePosition"),
    "TransformMatrix": ("TransformMatrix", "Rotation", "Orientation"),
    "BinaryDataByteOrderMSB": ("BinaryDataByteOrderMSB", "ElementByteOrderMSB"),
    "ElementSpacing": ("ElementSpacing", "ElementSize"),
}
_MOST_LINES = 10_000


def read(path: Path, options: Options) -> Image:
    with ExitStack() as stack:
        file = stack.enter_context(path.open("rb"))
        header = _read_header(file)
        shape = tuple(map(int, header["DimSize"].split()))[: int(header.get("NDims", 0)) or None]
        channels = int(header.get("ElementNumberOfChannels", 1))
        check_size((channels, *shape) if channels > 1 else shape)
        if header["ElementDataFile"].upper() != "LOCAL":
            file = stack.enter_context(data_file(path, header["ElementDataFile"]).open("rb"))
        array = _voxels(file, header, (channels, *shape))
    names = decode_names(header.get(NAMES_KEY))
    if channels in (3, 4) and array.dtype == np.uint8:
        array, names = from_colours(np.moveaxis(array, 0, -1), options.as_labels)
        array = array[None]
    array = (
        options.volume_of(array, [0, *range(4, array.ndim)])
        if array[0].ndim > 3 or len(array) > 1
        else array[0]
    )
    return Image(array, grid=_grid(header, array.shape, len(shape)), names=names)


def data_files(path: Path) -> list[Path]:
    with path.open("rb") as file:
        name = _read_header(file)["ElementDataFile"]
    return [] if name.upper() == "LOCAL" else [data_file(path, name)]


def write(file: BinaryIO, image: Image, name: str) -> None:
    affine = LPS_TO_RAS @ image.grid.in_itk.affine
    array = image.array if image.grid.in_itk.is_flat else np.atleast_3d(image.array)
    steps = affine[: array.ndim, : array.ndim].T
    spacing, plain = np.linalg.norm(steps, axis=1), io.BytesIO()
    write_voxels(plain, array)
    packed = isal_zlib.compress(plain.getbuffer(), 1)
    fields: dict[str, Any] = {
        "ObjectType": "Image",
        "NDims": array.ndim,
        "BinaryData": True,
        "BinaryDataByteOrderMSB": False,
        "CompressedData": True,
        "CompressedDataSize": len(packed),
        "TransformMatrix": steps / spacing[:, None],
        "Offset": affine[: array.ndim, 3],
        "ElementSpacing": spacing,
        **({NAMES_KEY: encode_names(image.names)} if image.names else {}),
        **({} if image.grid.calibrated else {UNIT_KEY: PIXEL}),
        "DimSize": array.shape,
        "ElementType": "MET_" + next(key for key, code in _TYPES.items() if code == array.dtype.str[1:]),
        "ElementDataFile": "LOCAL",
    }
    for key, value in fields.items():
        file.write(f"{key} = {' '.join(map(str, np.ravel(value).tolist()))}\n".encode())
    file.write(packed)


def _read_header(file: BinaryIO) -> dict[str, str]:
    header = {}
    for line in islice(iter(lambda: file.readline(1 << 16), b""), _MOST_LINES):
        key, value = (
            part.strip()
            for part in [*re.split("[=:]", line.decode("utf-8-sig", "replace"), maxsplit=1), ""][:2]
        )
        header[key] = value
        if key == "ElementDataFile":
            return header | {
                field: header[name]
                for field, names in _SYNONYMS.items()
                for name in names[::-1]
                if name in header
            }
    raise InputError("It has no whole MetaImage header. Check that the name's ending matches its format.")


def _grid(header: dict[str, str], shape: tuple[int, ...], stored_ndim: int) -> Grid:
    def numbers(key: str, default: np.ndarray) -> np.ndarray:
        stated = header[key].split()[: default.size] if key in header else default
        return np.array(stated, float).reshape(default.shape)[(slice(len(shape)),) * default.ndim]

    steps = (
        numbers("TransformMatrix", np.eye(stored_ndim))
        * numbers("ElementSpacing", np.ones(stored_ndim))[:, None]
    )
    grid = replace(
        Grid.from_steps(shape, steps, numbers("Offset", np.zeros(stored_ndim)), LPS_TO_RAS),
        placed=bool(header.keys() & {"Offset", "TransformMatrix"}),
        calibrated="ElementSpacing" in header and header.get(UNIT_KEY) != PIXEL,
    )
    unit = header.get("DistanceUnits", "?")
    return in_mm(grid, [unit]) if grid.calibrated and unit != "?" else grid


def _voxels(file: BinaryIO, header: dict[str, str], shape: tuple[int, ...]) -> np.ndarray:
    def says(key: str, default: str = "false") -> bool:
        return header.get(key, default).startswith(("T", "t", "1"))

    order = ">" if says("BinaryDataByteOrderMSB") else "<"
    dtype = np.dtype(order + _TYPES[header["ElementType"].removeprefix("MET_")])
    size = math.prod(shape) * dtype.itemsize
    if not says("BinaryData", "true"):
        return read_text_voxels(file, shape, dtype)
    if (skip := int(header.get("HeaderSize", 0))) > 0:
        file.seek(skip)
    elif skip and not says("CompressedData"):
        seek_last(file, size)
    if says("CompressedData"):
        unpacker = zlib.decompressobj(zlib.MAX_WBITS | 32)  # zlib or gzip
        file = io.BytesIO(unpacker.decompress(file.read(), size + 1))
        if not unpacker.eof:
            raise EOFError("the voxels do not end where the header says")
    return read_voxels(file, shape, dtype)
