"""Units of length, as files spell them."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from priorseg.image.grid import Grid

# What a file of ours says of a grid with no spacing. The key is for formats that have no field for it.
PIXEL = "pixel"
UNIT_KEY = "priorseg_unit"

_MM_PER_UNIT = {
    **dict.fromkeys(("m", "meter"), 1e3),
    **dict.fromkeys(("dm", "decimeter"), 1e2),
    **dict.fromkeys(("cm", "centimeter"), 10.0),
    **dict.fromkeys(("mm", "millimeter"), 1.0),
    **dict.fromkeys(("um", "μm", "micron", "micrometer"), 1e-3),
    **dict.fromkeys(("nm", "nanometer"), 1e-6),
    **dict.fromkeys(("å", "angstrom"), 1e-7),
    **dict.fromkeys(("in", "inch", "inche"), 25.4),
}


def mm_per(unit: str) -> float:
    """The length of a unit, or NaN for pixels and for any word that names no length."""
    word = re.sub(r"\\u([0-9a-fA-F]{4})", lambda escape: chr(int(escape[1], 16)), unit)  # as ImageJ writes
    word = unicodedata.normalize("NFKC", word).strip().casefold().removesuffix("s")
    return _MM_PER_UNIT.get(word.replace("metre", "meter"), np.nan)


def sized(shape: tuple[int, ...], sizes_mm: Sequence[float] = (), aspect: float = 1.0) -> Grid:
    """A grid with no position. If an axis that has a length lacks its size, it is measured in pixels.

    ``aspect`` is a pixel's height over its width, for a file that states only that.
    """
    sizes = np.array([*sizes_mm, np.nan, np.nan, np.nan][: len(shape)])
    known = np.isfinite(sizes) & (sizes > 0)
    if known[:2].all() and (known | np.equal(shape, 1)).all():
        return Grid.from_spacing(shape, np.where(known, sizes, 1), "lps")
    aspect = sizes[1] / sizes[0] if known[:2].all() and len(shape) > 1 else aspect
    pixels = max(1 / aspect, 1), max(aspect, 1), 1
    return Grid.from_spacing(shape, pixels[: len(shape)], "lps", calibrated=False)


def in_mm(grid: Grid, units: Sequence[str]) -> Grid:
    """A grid whose coordinates were in ``units``, one for each of x, y and z, or one for all."""
    factors = np.array([mm_per(unit) for unit in (*units, units[-1], units[-1])[:3]])
    affine, known = grid.affine.copy(), not np.isnan(factors).any()
    affine[:3] *= factors[:, None] if known else 1 / min(grid.spacing[:2])
    if grid.ndim == 2:
        affine[:3, 2] = grid.affine[:3, 2]  # the thickness that a slice is given, which no file stated
    return replace(grid, affine=affine, calibrated=grid.calibrated and known)
