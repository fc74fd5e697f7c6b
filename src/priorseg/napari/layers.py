"""Scans as napari layers: true spacing, and every plane the way up that a radiologist expects."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import priorseg as ps
from priorseg import samples
from priorseg.image.orient import turned_like
from priorseg.image.squeeze import long_axes
from priorseg.intensity.histogram import sample
from priorseg.io.files import ending
from priorseg.report.planes import DISPLAY

LayerData = tuple[np.ndarray, dict[str, Any], str]
SCAN_KEY, PATH_KEY = "priorseg", "priorseg_path"


class Display:
    """Between a scan's own voxels and napari's, whose axes run to the feet, the back and the left."""

    def __init__(self, grid: ps.Grid) -> None:
        self._grid = grid
        turned = self._turned(np.broadcast_to(False, grid.shape)).grid
        self._axes = long_axes(turned.shape)[::-1]
        self._to_scan = np.linalg.inv(grid.affine) @ turned.affine
        origin = np.linalg.solve(turned.affine[:3, :3], turned.affine[:3, 3])
        scale = np.take(turned.spacing, self._axes)
        self.placing = {"scale": scale, "translate": origin[self._axes] * scale}

    def shown(self, array: np.ndarray) -> np.ndarray:
        """A view of an array on the scan's grid. What is painted on it lands on that grid."""
        return self._turned(array).array.squeeze().T

    def voxel(self, shown: np.ndarray) -> np.ndarray:
        """The scan's indices of napari's data coordinates, one point a row."""
        turned = np.zeros((*np.shape(shown)[:-1], 3))
        turned[..., self._axes] = shown
        return np.rint(turned @ self._to_scan[:3, :3].T + self._to_scan[:3, 3]).astype(int)[
            ..., : self._grid.ndim
        ]

    def _turned(self, array: np.ndarray) -> ps.Image:
        image = ps.Image(array, grid=self._grid)
        return turned_like(image, DISPLAY) if self._grid.placed else image


def scan_layer(scan: ps.Image, path: Path | None) -> LayerData:
    display = Display(scan.grid)
    settings = {
        "name": path.name if path else "demo",
        "contrast_limits": full_range(scan),
        "rgb": False,
        "interpolation2d": "linear",
        "metadata": {SCAN_KEY: scan, PATH_KEY: path},
    }
    return display.shown(scan.array), settings | display.placing, "image"


def full_range(scan: ps.Image) -> tuple[float, float]:
    values = sample(scan.array).astype(float)
    low, high = (
        np.percentile(values[np.isfinite(values)], [0.5, 99.8]) if np.isfinite(values).any() else (0, 1)
    )
    return float(low), float(high if high > low else low + 1)


def reader(path: str | list[str]) -> Callable[[Any], list[LayerData]] | None:
    """napari's hook: a function that reads the path, or None for a stack of several."""
    return (lambda _: [_layer(Path(path))]) if isinstance(path, str) else None


def _layer(path: Path) -> LayerData:
    image = ps.read(path)
    if not (image.names or ending(path) in (".seg.nrrd", ".seg.dcm")):
        return scan_layer(image, path)
    display = Display(image.grid)
    return display.shown(image.array), {"name": path.name} | display.placing, "labels"


def sample_ct() -> list[LayerData]:
    return [scan_layer(samples.phantom()[0], None)]


def sample_mr() -> list[LayerData]:
    return [scan_layer(samples.mr_slice(), None)]
