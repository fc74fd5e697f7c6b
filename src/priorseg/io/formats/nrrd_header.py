"""The header of a NRRD file, in each spelling that Teem, and so ITK, accepts."""

import re
from dataclasses import replace
from typing import Any, BinaryIO

import nrrd
import numpy as np

from priorseg.errors import InputError
from priorseg.image.grid import LPS_TO_RAS, Grid
from priorseg.image.units import in_mm, mm_per, sized

_WORDS = ("type", "endian", "encoding", "space", "kinds", "centerings")
_VECTORS = ("space directions", "space origin")
_FIELDS = {
    name.replace(" ", ""): name
    for name in (
        *(*_WORDS, *_VECTORS, "sizes", "spacings", "axis mins", "axis maxs", "units", "space units"),
        *("data file", "line skip", "byte skip"),
    )
} | {"centers": "centerings"}
_TYPES = {
    name: code
    for code, names in {
        "i1": "signedchar int8",
        "u1": "uchar unsignedchar uint8",
        "i2": "short shortint signedshort signedshortint int16",
        "u2": "ushort unsignedshort unsignedshortint uint16",
        "i4": "int signedint int32",
        "u4": "uint unsignedint uint32",
        "i8": "longlong longlongint signedlonglong signedlonglongint int64",
        "u8": "ulonglong unsignedlonglong unsignedlonglongint uint64",
        "f4": "float",
        "f8": "double",
    }.items()
    for name in names.split()
}
_SIGNS_TO_RAS = {
    **dict.fromkeys(("ras", "rightanteriorsuperior"), (1, 1, 1, 1)),
    **dict.fromkeys(("las", "leftanteriorsuperior"), (-1, 1, 1, 1)),
}
_SPACE_KINDS = ("domain", "space", "???", "none")
TEXT_ENCODINGS = ("ascii", "text", "txt")


def read_header(file: BinaryIO) -> tuple[dict[str, Any], dict[str, str]]:
    """The format's own fields, and the writer's pairs of keys and values. ``file`` is left at the voxels."""
    lines, pairs = [file.readline(80).decode(errors="replace")], {}
    while lines[0].startswith("NRRD") and (line := file.readline().decode(errors="replace").strip()):
        name, _, value = line.partition(":")
        field = _FIELDS.get(name.lower().replace(" ", ""))
        if value.startswith("="):
            pairs[name.strip()] = value[1:].strip()
        elif field in _VECTORS:
            lines.append(
                f"{field}: {' '.join(re.findall(r'[(].*?[)]|none', ''.join(value.lower().split())))}"
            )
        elif field:
            lines.append(f"{field}: {value.lower() if field in _WORDS else value}")
    return nrrd.read_header(lines), pairs


def dtype_of(fields: dict[str, Any]) -> np.dtype:
    dtype = np.dtype(_TYPES[fields["type"].replace(" ", "").removesuffix("_t")])
    if dtype.itemsize == 1 or fields["encoding"] in TEXT_ENCODINGS:
        return dtype
    return dtype.newbyteorder("<" if {"little": True, "big": False}[fields["endian"]] else ">")


def other_axes(fields: dict[str, Any]) -> list[int]:
    """The axes that do not run through space, but through time, colours or layers."""
    if (directions := fields.get("space directions")) is not None:
        return [axis for axis, row in enumerate(directions) if row is None or np.isnan(row).any()]
    count = len(fields["sizes"])
    kinds = fields.get("kinds", ["domain"] * 3 + ["list"] * count)[:count]
    return [axis for axis, kind in enumerate(kinds) if kind not in _SPACE_KINDS]


def grid_of(fields: dict[str, Any], axes: list[int]) -> Grid:
    shape = tuple(fields["sizes"][axes].tolist())
    if "space directions" not in fields:
        return _grid_by_axis(fields, axes, shape)
    steps = np.array([fields["space directions"][axis] for axis in axes])
    if steps.shape[1] > 3:
        raise InputError("Its space has four dimensions. Save one volume of it in three.")
    signs = _SIGNS_TO_RAS.get(re.sub("[^a-z]", "", fields.get("space", "")), LPS_TO_RAS.diagonal())
    grid = Grid.from_steps(shape, steps, np.nan_to_num(fields.get("space origin", ())), np.diag(signs))
    return in_mm(grid, list(map(_unit, fields["space units"]))) if fields.get("space units") else grid


def _grid_by_axis(fields: dict[str, Any], axes: list[int], shape: tuple[int, ...]) -> Grid:
    """The older way, in which each axis has its own spacing or ends, and its own unit."""

    def each(name: str, default: Any) -> np.ndarray:
        return np.array([fields[name][axis] if name in fields else default for axis in axes])

    mm = np.array([mm_per(_unit(unit)) for unit in each("units", "")])
    stated, low, high = (each(name, np.nan) * mm for name in ("spacings", "axis mins", "axis maxs"))
    is_node = each("centerings", "cell") == "node"
    steps = np.where(np.isnan(stated), (high - low) / np.maximum(shape - is_node.astype(int), 1), stated)
    grid = sized(shape, np.abs(steps).tolist())
    if not grid.calibrated:
        return grid
    steps = np.where(steps < 0, -1, 1) * grid.spacing
    origin = np.nan_to_num(low + np.where(is_node, 0, steps / 2))
    return replace(
        Grid.from_steps(shape, np.diag(steps), origin, LPS_TO_RAS), placed=bool(np.isfinite(low).all())
    )


def _unit(stated: str) -> str:
    return "mm" if stated in ("", "???") else stated
