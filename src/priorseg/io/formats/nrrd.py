"""NRRD, attached or detached, and 3D Slicer's .seg.nrrd."""

import bz2
import io
import math
import re
from collections import deque
from contextlib import ExitStack, nullcontext
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import nrrd
import numpy as np
from isal import igzip

from priorseg.image.colours import rgb
from priorseg.image.field import Field
from priorseg.image.grid import LPS_TO_RAS, Grid
from priorseg.image.image import Image
from priorseg.image.units import PIXEL
from priorseg.io.formats.colour import from_colours
from priorseg.io.formats.nrrd_header import TEXT_ENCODINGS, dtype_of, grid_of, other_axes, read_header
from priorseg.io.formats.voxels import (
    check_end,
    data_file,
    read_text_voxels,
    read_voxels,
    seek_last,
    write_voxels,
)
from priorseg.io.limits import check_size
from priorseg.io.names import NAMES_KEY, decode_names, encode_names, on_one_line
from priorseg.io.options import Options
from priorseg.segments import Segment, Segments, given, moved, shown, structures_of

_UNPACKERS: dict[str, Any] = {
    "raw": nullcontext,
    "hex": lambda file: io.BytesIO(bytes.fromhex(file.read().decode())),
    **dict.fromkeys(("gz", "gzip"), igzip.open),
    **dict.fromkeys(("bz2", "bzip2"), bz2.open),
}
# ITK reads a slice that has a place in the patient only as a volume. This marks one that was 2-D.
_SLICE_KEY = "priorseg_slice"


def read(path: Path, options: Options) -> Image | Segments:
    with path.open("rb") as file:
        fields, pairs = read_header(file)
        check_size(tuple(fields["sizes"]))
        array = _voxels(file, fields, path)
    others = other_axes(fields)
    grid = grid_of(fields, [axis for axis in range(array.ndim) if axis not in others])
    if "Segment0_ID" in pairs or "Segment0_Name" in pairs:
        return _segments(pairs, np.moveaxis(array, others[0], 0) if others else array[None], grid)
    names = decode_names(pairs.get(NAMES_KEY))
    if others and fields.get("kinds", [""] * array.ndim)[others[0]] in ("rgb-color", "rgba-color"):
        array, names = from_colours(np.moveaxis(array, others[0], -1), options.as_labels)
        others = [axis - 1 for axis in others[1:]]
    array = options.volume_of(array, others)
    if _SLICE_KEY in pairs and array.shape[2:] == (1,):
        array, grid = array[..., 0], grid.derived(array.shape[:2], grid.affine)
    return Image(array, grid=grid, names=names)


def data_files(path: Path) -> list[Path]:
    with path.open("rb") as file:
        fields, _ = read_header(file)
    return [data_file(path, fields["data file"])] if "data file" in fields else []


def write(file: BinaryIO, image: Image, name: str) -> None:
    for_slicer, grid = name.lower().endswith(".seg.nrrd"), image.grid.in_itk
    array = image.array if grid.is_flat and not for_slicer else np.atleast_3d(image.array)
    affine, ndim = LPS_TO_RAS @ grid.affine, array.ndim
    kind = {"float32": "float", "float64": "double"}.get(array.dtype.name, array.dtype.name)
    lines = [
        "NRRD0004",
        f"type: {kind}",
        f"dimension: {ndim}",
        "space: left-posterior-superior" if ndim == 3 else "space dimension: 2",
        f"sizes: {nrrd.format_number_list(array.shape)}",
        f"space directions: {nrrd.format_matrix(affine[:ndim, :ndim].T)}",
        f"kinds: {' '.join(['domain'] * ndim)}",
        "endian: little",
        "encoding: gzip",
        f"space origin: {nrrd.format_vector(affine[:ndim, 3])}",
        *([] if grid.calibrated else ["space units:" + f' "{PIXEL}"' * ndim]),
        *([f"{_SLICE_KEY}:=true"] if ndim > grid.ndim else []),
        *([f"{NAMES_KEY}:={encode_names(image.names)}"] if image.names else []),
        *(_slicer_fields(image) if for_slicer else []),
    ]
    file.write("\n".join([*lines, "", ""]).encode())
    with igzip.IGzipFile("", "wb", 1, file, mtime=0) as stream:
        write_voxels(stream, array)


def _voxels(file: BinaryIO, fields: dict[str, Any], path: Path) -> np.ndarray:
    shape, dtype = tuple(fields["sizes"].tolist()), dtype_of(fields)
    with ExitStack() as stack:
        if "data file" in fields:
            file = stack.enter_context(data_file(path, fields["data file"]).open("rb"))
        deque(islice(file, fields.get("line skip", 0)), maxlen=0)
        if fields["encoding"] in TEXT_ENCODINGS:
            return read_text_voxels(file, shape, dtype)
        stream = stack.enter_context(_UNPACKERS[fields["encoding"]](file))
        if (skip := fields.get("byte skip", 0)) < 0:
            seek_last(stream, math.prod(shape) * dtype.itemsize)
        else:
            stream.seek(skip, io.SEEK_CUR)
        array = read_voxels(stream, shape, dtype)
        check_end(stream)
        return array


def _segments(header: dict[str, str], layers: np.ndarray, grid: Grid) -> Segments:
    def draw(layer: int, value: int, name: str, target: Grid) -> Field | None:
        field = Field.around(layers[layer] == value if value else layers[layer] > 0)
        return moved(field, grid, target if grid.coincides(target) else target.in_itk, shown(value, name))

    items, exact = [], decode_names(header.get(NAMES_KEY))
    for number in sorted({int(found[1]) for key in header if (found := re.match(r"Segment(\d+)_", key))}):
        # Before Slicer 4.11, each segment had a layer to itself and no value.
        value, name = (
            int(header.get(f"Segment{number}_LabelValue", 0)),
            header.get(f"Segment{number}_Name", ""),
        )
        name = exact[value] if on_one_line(exact.get(value, "?")) == name else name
        layer = int(header.get(f"Segment{number}_Layer", number if len(layers) > 1 else 0))
        items.append(Segment(value, given(name), partial(draw, layer, value, name)))
    return Segments.listed(items, grid)


def _slicer_fields(image: Image) -> list[str]:
    lines = [
        "Segmentation_ContainedRepresentationNames:=Binary labelmap|",
        "Segmentation_MasterRepresentation:=Binary labelmap",
        "Segmentation_ReferenceImageExtentOffset:=0 0 0",
    ]
    for number, (value, name, field) in enumerate(structures_of(image)):
        low, high = ((*field.box.low, 0), (*field.box.high, 1)) if field else ((0, 0, 0), (0, 0, 0))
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
