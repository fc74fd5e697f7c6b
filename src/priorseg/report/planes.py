"""The slices through a result that a radiologist would look at, the way up that they expect."""

from dataclasses import dataclass

import numpy as np

from priorseg.image.box import Box
from priorseg.image.grid import Grid
from priorseg.image.image import Image
from priorseg.image.orient import turned_like
from priorseg.image.shear import straightened

# With axes toward the left, back and feet, every plane shows radiologically with its first axis across.
DISPLAY = Grid((1, 1, 1), np.diag([-1.0, -1.0, -1.0, 1.0]))
_VIEWS = {2: ("axial", "RA"), 1: ("coronal", "RS"), 0: ("sagittal", "AS")}


@dataclass(frozen=True)
class Plane:
    """One slice, indexed (row, column) as on a screen. ``sides`` names its left and top, where known."""

    name: str
    sides: str
    values: np.ndarray
    labels: np.ndarray
    size_mm: tuple[float, float]


def planes(scan: Image, mask: Image, focus: Image | None = None) -> list[Plane]:
    """The one slice of a 2-D scan, or the three of a volume that show the most of ``focus`` or ``mask``."""
    if scan.grid.ndim == 2 and not scan.grid.placed:
        width, height = np.multiply(scan.grid.shape, scan.grid.spacing)
        return [Plane("", "", scan.array.T, mask.array.T, (width, height))]
    shown = turned_like(straightened(scan), DISPLAY)
    labels, leading = (turned_like(straightened(each, 0), DISPLAY).array for each in (mask, focus or mask))
    shape, levels = shown.grid.shape, _focus(leading)
    extent_mm = np.multiply(shape, shown.grid.spacing)
    found = []
    for axis in [shape.index(1)] if 1 in shape else _VIEWS:
        name, sides = _VIEWS[axis] if scan.grid.placed else ("", "")
        width, height = np.delete(extent_mm, axis)
        cut = (slice(None),) * axis + (levels[axis],)
        found.append(Plane(name, sides, shown.array[cut].T, labels[cut].T, (width, height)))
    return found


def grey_limits(views: list[Plane]) -> tuple[float, float]:
    """Grey limits that show the structures well, without bone or air taking the whole range."""
    values = np.concatenate([view.values.ravel() for view in views]).astype(np.float32)
    inside = np.concatenate([view.labels.ravel() for view in views]) > 0
    finite = np.isfinite(values)
    low, high = np.percentile(values[finite], [0.5, 99.8]) if finite.any() else (0, 1)
    if (inside & finite).any():
        dark, bright = np.percentile(values[inside & finite], [2, 98])
        slack = max(2 * (bright - dark), (high - low) / 5)
        low, high = max(low, dark - slack), min(high, bright + slack)
        low, high = min(low, dark), max(high, bright)
    return float(low), float(high)


def _focus(labels: np.ndarray) -> list[int]:
    """Along each axis, the slice that cuts the most structures, each near its widest."""
    if not labels.any():
        return [length // 2 for length in labels.shape]
    box = Box.around(labels)
    block = labels[box.slices]
    shares = [np.zeros(length) for length in block.shape]
    for label in np.unique(block[block > 0]):
        structure = block == label
        for axis, share in enumerate(shares):
            areas = np.count_nonzero(structure, axis=tuple({0, 1, 2} - {axis}))
            share += np.sqrt(areas / areas.max())
    return [low + int(share.argmax()) for low, share in zip(box.low, shares, strict=True)]
