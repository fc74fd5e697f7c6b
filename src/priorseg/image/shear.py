"""Straightening a stack that was scanned with a tilted gantry."""

import numpy as np

from priorseg.image.grid import Grid
from priorseg.image.image import Image


class Straightener:
    """Slides each slice of ``sheared`` by whole voxels onto ``grid``, whose axes are at right angles.

    No value changes and no voxel is lost, so a mask goes back exactly. Slices end up within half a voxel
    of their true places.
    """

    def __init__(self, sheared: Grid) -> None:
        self.sheared = self.grid = sheared
        if sheared.ndim < 3:
            return
        steps = sheared.affine[:3, :3]
        slant = np.abs(steps.T @ steps / np.outer(sheared.spacing, sheared.spacing) - np.eye(3)).max(axis=0)
        self._axis = max(
            range(3), key=lambda axis: (slant[axis] > 1e-3, round(sheared.spacing[axis], 3), axis)
        )
        others = [axis for axis in range(3) if axis != self._axis]
        drift = np.linalg.lstsq(steps[:, others], steps[:, self._axis])[0]
        shifts = np.rint(np.outer(np.arange(sheared.shape[self._axis]), drift)).astype(int)
        if shifts.any():
            self._shifts = shifts - shifts.min(axis=0)
            shape, affine = np.array(sheared.shape), sheared.affine.copy()
            shape[others] += self._shifts.max(axis=0)
            affine[:3, self._axis] -= steps[:, others] @ drift
            affine[:3, 3] += steps[:, others] @ shifts.min(axis=0)
            self.grid = sheared.derived(tuple(shape.tolist()), affine)

    def forward(self, array: np.ndarray, fill: float | None = None) -> np.ndarray:
        """``array`` on ``grid``. The new corners take ``fill``, or else the lowest value."""
        if self.grid is self.sheared:
            return array
        straight = np.full_like(array, np.nanmin(array) if fill is None else fill, shape=self.grid.shape)
        for plane, window in zip(np.moveaxis(array, self._axis, 0), self._windows(straight), strict=True):
            window[...] = plane
        return straight

    def back(self, array: np.ndarray) -> np.ndarray:
        return array if self.grid is self.sheared else np.stack(self._windows(array), self._axis)

    def _windows(self, straight: np.ndarray) -> list[np.ndarray]:
        size = np.delete(self.sheared.shape, self._axis)
        planes = zip(np.moveaxis(straight, self._axis, 0), self._shifts, strict=True)
        return [plane[tuple(map(slice, shift, shift + size))] for plane, shift in planes]


def straightened(image: Image, fill: float | None = None) -> Image:
    """The image itself, or a copy without its shear."""
    straightener = Straightener(image.grid)
    if straightener.grid is image.grid:
        return image
    return Image(straightener.forward(image.array, fill), grid=straightener.grid, modality=image.modality)
