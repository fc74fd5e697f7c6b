"""Points and boxes from a 3D Slicer markups file."""

import json
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from priorseg.errors import InputError
from priorseg.image.box import Box
from priorseg.image.grid import Grid
from priorseg.image.image import Image
from priorseg.image.units import mm_per
from priorseg.io.files import explained, image_of


class Markups(NamedTuple):
    """Indices into a scan, ready for ``segment``."""

    points: list[list[float]]
    boxes: list[Box]


def read_markups(path: str | PathLike[str], scan: Image | ArrayLike | PathLike[str]) -> Markups:
    """Read 3D Slicer's markups: each region of interest is a box, and every other control point a click.

    Args:
        path: A .mrk.json file.
        scan: The scan that the markups were placed on.

    Returns:
        The ``points`` and the ``boxes``, as indices into the scan for ``segment``.

    Raises:
        InputError: If the file is damaged, marks nothing, or has coordinates that are no lengths.

    Examples:
        >>> import json, pathlib
        >>> import numpy as np
        >>> import priorseg as ps
        >>> point = {"type": "Fiducial", "controlPoints": [{"position": [-2, -4, 6]}]}
        >>> _ = pathlib.Path("F.mrk.json").write_text(json.dumps({"markups": [point]}))
        >>> ps.read_markups("F.mrk.json", ps.Image(np.zeros((5, 5, 5)), np.diag([2, 2, 2, 1]))).points
        [[1, 2, 3]]
    """
    found, grid = Markups([], []), image_of(scan).grid.in_itk
    with explained(Path(path)):
        for markup in json.loads(Path(path).read_bytes())["markups"]:
            frame: Any = markup.get("coordinateSystem", "LPS").lower()
            unit = markup.get("coordinateUnits", "mm")  # a word, or a code's value, scheme and meaning
            mm = mm_per(unit if isinstance(unit, str) else unit[0])
            if frame not in ("lps", "ras") or np.isnan(mm):
                raise InputError("Its coordinates are not lengths in LPS or RAS. Save it again from Slicer.")
            if markup["type"].upper() == "ROI":
                found.boxes.append(_box(markup, grid, frame, mm))
                continue
            for point in markup.get("controlPoints", []):
                if point.get("positionStatus", "defined") == "defined":
                    found.points.append(grid.nearest_voxel(_numbers(point, "position") * mm, frame).tolist())
        if not (found.points or found.boxes):
            raise InputError("It holds no point and no region of interest. Place one, and save it again.")
    return found


def _box(markup: dict[str, Any], grid: Grid, frame: Any, mm: float) -> Box:
    """The voxels whose centres lie in the region, or in the box around it if it is oblique."""
    axes = _numbers(markup, "orientation").reshape(3, 3) if "orientation" in markup else np.eye(3)
    size, centre = _numbers(markup, "size"), _numbers(markup, "center")
    corners = np.array(list(product((-0.5, 0.5), repeat=3))) * size @ axes.T + centre
    indices = grid.to_index(corners * mm, frame)[:, : grid.ndim]
    low = np.ceil(indices.min(axis=0) - 1e-3)
    return Box.between(low, np.maximum(np.floor(indices.max(axis=0) + 1e-3), low) + 1)


def _numbers(holder: dict[str, Any], key: str) -> np.ndarray:
    numbers = np.array(holder[key])
    if numbers.dtype.kind not in "if" or not np.isfinite(numbers).all():
        raise InputError(f"Expected numbers for a {key}, got {holder[key]}. Save it again from Slicer.")
    return numbers
