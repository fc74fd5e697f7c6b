"""Prompts as people type them, on a command line or in a table."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from priorseg.datasets.sources import prompt_mask
from priorseg.errors import InputError
from priorseg.image.grid import Frame, Grid
from priorseg.image.image import Image
from priorseg.io.markups import Markups, read_markups


@dataclass(frozen=True)
class TypedPrompts:
    """Coordinates are indices, or millimetres in ``frame``."""

    box: Sequence[str] = ()
    point: Sequence[str] = ()
    exclude: Sequence[str] = ()
    init: Path | None = None
    scribbles: Path | None = None
    markups: Path | None = None
    frame: Frame | None = None

    def __bool__(self) -> bool:
        return bool(self.box or self.point or self.paths)

    @property
    def paths(self) -> list[Path]:
        return [path for path in (self.init, self.scribbles, self.markups) if path]

    def on(self, scan: Image) -> dict[str, Any]:
        """The prompts as arguments of ``segment``."""
        placed = read_markups(self.markups, scan) if self.markups else Markups([], [])
        return {
            "box": [*(self._box(text, scan.grid) for text in self.box), *placed.boxes] or None,
            "points": [*(self._point(text, "a point", scan.grid) for text in self.point), *placed.points],
            "exclude": [self._point(text, "a point to exclude", scan.grid) for text in self.exclude],
            "init": self.init and prompt_mask(self.init, scan),
            "scribbles": self.scribbles and prompt_mask(self.scribbles, scan),
        }

    def _point(self, text: str, what: str, grid: Grid) -> list[float]:
        values = numbers(text, what)
        return values if self.frame is None else grid.nearest_voxel(values, self.frame).tolist()

    def _box(self, text: str, grid: Grid) -> tuple[list[float], list[float]]:
        if text.count(":") != 1:
            raise InputError(f"Expected two corners for a box, such as 120,190,40:185,250,70, got {text!r}.")
        low, high = (numbers(corner, "a box") for corner in text.split(":"))
        if self.frame is None:
            return low, high
        if len(low) != len(high):
            raise InputError(f"Expected corners with the same number of coordinates for a box, got {text!r}.")
        # On an oblique grid, any of the corners may be the outermost along an axis.
        corners = grid.nearest_voxel(list(product(*zip(low, high, strict=True))), self.frame)
        return corners.min(axis=0).tolist(), (corners.max(axis=0) + 1).tolist()


def numbers(text: str, what: str) -> list[float]:
    """Parse "1,2.5,3" or "1 2.5 3"."""
    try:
        values = [float(part) for part in (text.split(",") if "," in text else text.split() or [""])]
    except ValueError:
        values = [math.nan]
    if not all(map(math.isfinite, values)):
        raise InputError(f"Expected numbers between commas for {what}, such as 150,220,55, got {text!r}.")
    return values
