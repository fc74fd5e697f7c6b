"""MetaImage: .mha, or .mhd with its .raw."""

import io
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
from priorseg.io.formats.colour import grey
from priorseg.io.formats.voxels import data_file, read_voxels, write_voxels
from priorseg.io.limits import check_size
from priorseg.io.names import NAMES_KEY, decode_names, encode_names
from priorseg.io.options import Options
from priorseg.io.units import PIXEL, UNIT_KEY

_TYPES = {
    **{"CHAR": "i1", "UCHAR": "u1", "SHORT": "i2", "USHORT": "u2", "INT": "i4", "UINT": "u4"},
    **{"LONG_LONG": "i8", "ULONG_LONG": "u8", "FLOAT": "f4", "DOUBLE": "f8", "LONG": "i4", "ULONG": "u4"},
}
_SYNONYMS = {
    **dict.fromkeys(("Origin", "Position"), "Offset"),
    **dict.fromkeys(("Rotation", "Orientation"), "TransformMatrix"),
    "ElementByteOrderMSB": "BinaryDataByteOrderMSB",
}
_MOST_LINES = 10_000


def read(path: Path, options: Options) -> Image:
    with ExitStack() as stack:
        file = stack.enter_context(path.open("rb"))
        header = _read_header(file)
        shape = tuple(map(int, header["DimSize"].split()))
        channels = int(header.get("ElementNumberOfChannels", 1))
        check_size((channels, *shape) if channels > 1 else shape)
        if header["ElementDataFile"].upper() != "LOCAL":
            file = stack.enter_context(data_file(path, header["ElementDataFile"]).open("rb"))
        array = _voxels(file, header, (channels, *shape))
    if channels == 3 and array.dtype == np.uint8:
        array = grey(np.moveaxis(array, 0, -1))[None]
    array = (
        options.volume_of(array, [0, *range(4, array.ndim)])
        if array[0].ndim > 3 or len(array) > 1
        else array[0]
    )

    def numbers(key: str, default: np.ndarray) -> np.ndarray:
        return np.array(header[key].split(), float).reshape(default.shape) if key in header else default

    ndim, stored = array.ndim, len(shape)
    spacing = numbers("ElementSpacing", numbers("ElementSize", np.ones(stored)))[:ndim]
    grid = Grid.from_spacing(array.shape, spacing, "lps")
    if header.keys() & {"Offset", "TransformMatrix"}:
        steps = numbers("TransformMatrix", np.eye(stored))[:ndim, :ndim] * spacing[:, None]
        grid = Grid.from_steps(array.shape, steps, numbers("Offset", np.zeros(stored))[:ndim], LPS_TO_RAS)
    stated = bool(header.keys() & {"ElementSpacing", "ElementSize"}) and header.get(UNIT_KEY) != PIXEL
    return Image(array, grid=replace(grid, calibrated=stated), names=decode_names(header.get(NAMES_KEY)))


def data_files(path: Path) -> list[Path]:
    with path.open("rb") as file:
        name = _read_header(file)["ElementDataFile"]
    return [] if name.upper() == "LOCAL" else [data_file(path, name)]


def write(file: BinaryIO, image: Image, name: str) -> None:
    affine = LPS_TO_RAS @ image.grid.affine
    # Two dimensions cannot say where in the patient a slice lies.
    array = np.atleast_3d(image.array) if affine[2, [0, 1, 3]].any() else image.array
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
        key, _, value = (part.strip() for part in line.decode(errors="replace").partition("="))
        header[_SYNONYMS.get(key, key)] = value
        if key == "ElementDataFile":
            return header
    raise InputError("It has no whole MetaImage header. Check that the name's ending matches its format.")


def _voxels(file: BinaryIO, header: dict[str, str], shape: tuple[int, ...]) -> np.ndarray:
    def says(key: str, default: str = "false") -> bool:
        return header.get(key, default).lower() == "true"

    order = ">" if says("BinaryDataByteOrderMSB") else "<"
    dtype = np.dtype(order + _TYPES[header["ElementType"].removeprefix("MET_")])
    size = int(np.prod(shape)) * dtype.itemsize
    if not says("BinaryData", "true"):
        return np.fromfile(file, dtype.newbyteorder("="), sep=" ").reshape(shape, order="F")
    if skip := int(header.get("HeaderSize", 0)):
        file.seek(*((skip, 0) if skip > 0 else (-size, 2)))
    if says("CompressedData"):
        unpacker = zlib.decompressobj(zlib.MAX_WBITS | 32)  # zlib or gzip
        file = io.BytesIO(unpacker.decompress(file.read(), size + 1))
        if not unpacker.eof:
            raise EOFError("the voxels do not end where the header says")
    return read_voxels(file, shape, dtype)
