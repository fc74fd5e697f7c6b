"""NRRD, attached or detached, and 3D Slicer's .seg.nrrd."""

import bz2
import re
from collections import deque
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import nrrd
import numpy as np
from isal import igzip
from nrrd.reader import _determine_datatype

from priorseg.errors import InputError
from priorseg.image.colours import rgb
from priorseg.image.grid import LPS_TO_RAS, Grid
from priorseg.image.image import Image
from priorseg.image.place import Patch
from priorseg.io.formats.colour import grey
from priorseg.io.formats.voxels import data_file, read_voxels, write_voxels
from priorseg.io.limits import check_size
from priorseg.io.names import NAMES_KEY, decode_names, encode_names, given, on_one_line
from priorseg.io.options import Options
from priorseg.io.segments import Segment, Segments, moved, structures_of
from priorseg.io.units import PIXEL

_UNPACKERS: dict[str, Any] = {
    "raw": nullcontext,
    **dict.fromkeys(("gz", "gzip"), igzip.open),
    **dict.fromkeys(("bz2", "bzip2"), bz2.open),
}
_SIGNS_TO_RAS = {
    **dict.fromkeys(("ras", "right-anterior-superior"), (1, 1, 1, 1)),
    **dict.fromkeys(("las", "left-anterior-superior"), (-1, 1, 1, 1)),
}
_SPACE_KINDS = ("domain", "space", "???", "none")


def read(path: Path, options: Options) -> Image | Segments:
    with path.open("rb") as file:
        header = _read_header(file)
        check_size(tuple(header["sizes"]))
        array = _voxels(file, header, path)
    directions = header.get("space directions")
    if directions is None:
        kinds = header.get("kinds", ["domain"] * 3 + ["list"] * array.ndim)[: array.ndim]
        others = [axis for axis, kind in enumerate(kinds) if kind not in _SPACE_KINDS]
    else:
        others = [axis for axis, row in enumerate(directions) if row is None or np.isnan(row).any()]
    grid = _grid(header, [axis for axis in range(array.ndim) if axis not in others])
    if "Segment0_ID" in header or "Segment0_Name" in header:
        return _segments(header, np.moveaxis(array, others[0], 0) if others else array[None], grid)
    if others and header.get("kinds", [""] * array.ndim)[others[0]] in ("RGB-color", "RGBA-color"):
        array, others = grey(np.moveaxis(array, others[0], -1)), []
    return Image(options.volume_of(array, others), grid=grid, names=decode_names(header.get(NAMES_KEY)))


def data_files(path: Path) -> list[Path]:
    with path.open("rb") as file:
        header = _read_header(file)
    return [data_file(path, header[key]) for key in ("data file", "datafile") if key in header]


def write(file: BinaryIO, image: Image, name: str) -> None:
    for_slicer = name.lower().endswith(".seg.nrrd")
    array = np.atleast_3d(image.array) if for_slicer else image.array
    affine = LPS_TO_RAS @ image.grid.affine
    kind = {"float32": "float", "float64": "double"}.get(array.dtype.name, array.dtype.name)
    lines = [
        "NRRD0004",
        f"type: {kind}",
        f"dimension: {array.ndim}",
        "space: left-posterior-superior",
        f"sizes: {nrrd.format_number_list(array.shape)}",
        f"space directions: {nrrd.format_matrix(affine[:3, : array.ndim].T)}",
        f"kinds: {' '.join(['domain'] * array.ndim)}",
        "endian: little",
        "encoding: gzip",
        f"space origin: {nrrd.format_vector(affine[:3, 3])}",
        *([] if image.grid.calibrated else ["space units:" + f' "{PIXEL}"' * 3]),
        *([f"{NAMES_KEY}:={encode_names(image.names)}"] if image.names else []),
        *(_slicer_fields(image) if for_slicer else []),
    ]
    file.write("\n".join([*lines, "", ""]).encode())
    with igzip.IGzipFile("", "wb", 1, file, mtime=0) as stream:
        write_voxels(stream, array)


def _read_header(file: BinaryIO) -> dict[str, Any]:
    # pynrrd would drop every letter beyond ASCII from bytes.
    return nrrd.read_header(line.decode(errors="replace") for line in iter(file.readline, b""))


def _voxels(file: BinaryIO, header: dict[str, Any], path: Path) -> np.ndarray:
    fields = {key.replace(" ", ""): value for key, value in header.items()}
    shape, dtype = tuple(header["sizes"].tolist()), _determine_datatype(header)
    with ExitStack() as stack:
        if "datafile" in fields:
            file = stack.enter_context(data_file(path, fields["datafile"]).open("rb"))
        deque(islice(file, fields.get("lineskip", 0)), maxlen=0)
        if header["encoding"].lower() in ("ascii", "text", "txt"):
            return np.fromfile(file, dtype, sep=" ").reshape(shape, order="F")
        stream = stack.enter_context(_UNPACKERS[header["encoding"]](file))
        if (skip := fields.get("byteskip", 0)) < 0:
            stream.seek(-int(np.prod(shape)) * dtype.itemsize, 2)
        else:
            stream.seek(skip, 1)
        return read_voxels(stream, shape, dtype)


def _grid(header: dict[str, Any], axes: list[int]) -> Grid:
    shape = tuple(header["sizes"][axes].tolist())
    if "space directions" not in header:
        spacings = np.abs(header["spacings"][axes]) if "spacings" in header else 1.0
        return Grid.from_spacing(shape, np.nan_to_num(spacings, nan=1.0), "lps", "spacings" in header)
    steps = np.array([header["space directions"][axis] for axis in axes])
    if steps.shape[1] > 3:
        raise InputError("Its space has four dimensions. Save one volume of it in three.")
    signs = np.diag(_SIGNS_TO_RAS.get(header.get("space", "").lower(), LPS_TO_RAS.diagonal()))
    grid = Grid.from_steps(shape, steps, header.get("space origin", ()), signs)
    return replace(grid, calibrated=PIXEL not in header.get("space units", ()))


def _segments(header: dict[str, Any], layers: np.ndarray, grid: Grid) -> Segments:
    def draw(layer: int, value: int | None, target: Grid) -> Patch | None:
        return moved(Patch.around(layers[layer] == value if value else layers[layer] > 0), grid, target)

    items, exact = [], decode_names(header.get(NAMES_KEY))
    for number in sorted({int(found[1]) for key in header if (found := re.match(r"Segment(\d+)_", key))}):
        # Before Slicer 4.11, each segment had a layer to itself and no value.
        value, name = (
            int(header.get(f"Segment{number}_LabelValue", 0)),
            header.get(f"Segment{number}_Name", ""),
        )
        name = exact[value] if on_one_line(exact.get(value, "?")) == name else name
        layer = int(header.get(f"Segment{number}_Layer", number if len(layers) > 1 else 0))
        items.append(Segment(value, given(name), partial(draw, layer, value)))
    return Segments.listed(items, grid)


def _slicer_fields(image: Image) -> list[str]:
    lines = [
        "Segmentation_ContainedRepresentationNames:=Binary labelmap|",
        "Segmentation_MasterRepresentation:=Binary labelmap",
        "Segmentation_ReferenceImageExtentOffset:=0 0 0",
    ]
    for number, (value, name, patch) in enumerate(structures_of(image)):
        low, high = ((*patch.box.low, 0), (*patch.box.high, 1)) if patch else ((0, 0, 0), (0, 0, 0))
        fields = {
            "ID": f"Segment_{value}",
            "Name": on_one_line(name),
            "NameAutoGenerated": 0,
            "Color": " ".join(f"{part / 255:.6g}" for part in rgb(number)),
            "ColorAutoGenerated": 0,
            "LabelValue": value,
            "Layer": 0,
            "Extent": " ".join(f"{low[axis]} {high[axis] - 1}" for axis in range(3)),
        }
        lines += [f"Segment{number}_{key}:={text}" for key, text in fields.items()]
    return lines
