"""The region of interest: a box and its surroundings on a small grid, where all sizes look alike."""

import math
from functools import cached_property

import numpy as np

from priorseg.guided.sampling import sampled
from priorseg.image.box import Box
from priorseg.image.filters import blur, gradient
from priorseg.image.labels import ball_radius
from priorseg.image.lattice import Lattice, ellipse
from priorseg.intensity.histogram import quantiles

CLASSES = 24
_NOISE_OVER_SLOPE = (0.012, 0.052)  # in radii: below the first a roi is clear, above the second faint
_CLASS_REACH = 1.4  # classes span this many contrasts either side of the object, and the noise
_DENOISING = 0.02  # blur at the worst noise, in radii
_CELL_RADII = {2: 0.25, 3: 0.36}  # the width of the cells in which the background is counted
_MAX_CELLS = 2**16 // CLASSES
_EDGE_FLOOR = 0.35
_EDGE_SCALE = 1.4


class Roi:
    """The voxels of ``window``, which is ``box`` and a margin, at about ``across`` voxels across the box.

    ``radius`` is 1 on the ellipse in the box. ``faintness`` is 0 where the edges near the box's rim stand
    well above the noise, and 1 where they are faint.
    """

    def __init__(
        self,
        array: np.ndarray,
        spacing: np.ndarray,
        box: Box,
        across: int,
        margin: float,
        faintness: float | None = None,
    ) -> None:
        self.box, self.ndim = box, array.ndim
        self.window = box.grown(np.multiply(box.shape, margin)).clipped(Box.whole(array.shape))
        self.radius_mm = float(np.prod(box.shape * spacing) ** (1 / self.ndim) / 2)
        lengths = np.array(self.window.shape)
        wanted = np.rint(lengths * spacing * across / (2 * self.radius_mm)).astype(int)
        self.shape = tuple(np.clip(wanted, np.minimum(lengths, 3), lengths).tolist())
        self.zoom = self.shape / lengths
        self.spacing = spacing / self.zoom
        self.values = sampled(array, self.window, self.shape)

        # In this lattice the box runs from -1 to 1 on each axis.
        corner = 2 * np.subtract(self.window.low, box.low) / box.shape - 1
        self.lattice = Lattice(self.shape, corner, 2 / (self.zoom * box.shape))
        self.radius = np.sqrt(self.lattice.squared_radii(np.zeros(self.ndim), np.ones(self.ndim)))
        self.faintness = self._faintness() if faintness is None else faintness
        self.intensity = self._intensity()
        self.classes = (self.intensity * (CLASSES - 0.01)).astype(np.uint16)
        self.cells, self.bins = self._bin()

    def blur(self, array: np.ndarray, radii: float, at_least: float = 0.0) -> np.ndarray:
        """Blur by a share of the box's radius, but by ``at_least`` so many voxels."""
        return blur(array, np.maximum(radii * self.radius_mm / self.spacing, at_least))

    def between(self, clear: float, faint: float) -> float:
        """A setting for this roi, from its values for a clear roi and for a faint one."""
        return clear + (faint - clear) * self.faintness

    def ellipse(self, size: float) -> np.ndarray:
        """The ellipse in the box, scaled by ``size``. It is never empty."""
        return ellipse(self.radius, size)

    def size_of(self, voxels: float) -> float:
        """The ``size`` of the ellipse that holds so many voxels."""
        return ball_radius(voxels * self.lattice.voxel_size, self.ndim)

    @cached_property
    def beyond_box(self) -> np.ndarray:
        return np.asarray(sum(np.abs(axis) > 1 for axis in self.lattice.lines()) > 0)

    @cached_property
    def edge(self) -> np.ndarray:
        """The weight of the contour's length: lower where the image has an edge."""
        squares = (gradient(self.intensity, self.spacing) ** 2).sum(axis=0)
        usual = np.sqrt(squares[self.ellipse(1)]).mean() * _EDGE_SCALE + 1e-9
        return np.asarray(_EDGE_FLOOR + 1 / (1 + squares / usual**2), np.float32)

    def _faintness(self) -> float:
        (noise,) = quantiles(np.abs(self.values - blur(self.values, 1)), 0.5)
        slopes = (
            gradient(self.blur(self.values, 0.05, at_least=0.7), self.spacing / self.radius_mm) ** 2
        ).sum(axis=0)
        edges = math.sqrt(quantiles(slopes[self._rim(0.6, 1.1)], 0.8)[0])
        return float(np.interp(noise / (edges + 1e-9), _NOISE_OVER_SLOPE, (0, 1)))

    def _intensity(self) -> np.ndarray:
        """Intensities from 0 to 1 over the range that tells the object from its surroundings."""
        smooth, middle = self.blur(self.values, 0.1), self.ellipse(0.5)
        (level,) = quantiles(smooth[middle], 0.5)
        spread = 1.48 * quantiles(np.abs(self.values - smooth)[middle], 0.5)[0]
        away = np.abs(smooth[self._rim(0.8, 1.3)] - level)
        reach = _CLASS_REACH * max(quantiles(away, 0.5)[0], 0.1 * float(away.mean())) + 2 * spread
        values = self.blur(self.values, _DENOISING * self.faintness)
        low, high = max(values.min(), level - reach), min(values.max(), level + reach)
        return np.asarray(((values - low) / np.float32(max(high - low, 1e-6))).clip(0, 1))

    def _rim(self, inner: float, outer: float) -> np.ndarray:
        rim = self.ellipse(outer) & ~self.ellipse(inner)
        return rim if rim.any() else self.ellipse(outer)

    def _bin(self) -> tuple[tuple[int, ...], np.ndarray]:
        """Cut the window into cells, and give each voxel one bin for its cell and its class."""
        wanted = self.shape * self.spacing / (self.radius_mm * _CELL_RADII[self.ndim])
        cells = np.clip(np.rint(wanted), 1, self.shape).astype(int)
        while cells.prod() > _MAX_CELLS:
            cells[cells.argmax()] -= 1
        lines = [
            (2 * np.arange(n) + 1) * count // (2 * n) for n, count in zip(self.shape, cells, strict=True)
        ]
        strides = CLASSES * np.cumprod([1, *cells[:0:-1]])[::-1]
        starts = np.ix_(
            *((line * stride).astype(np.uint16) for line, stride in zip(lines, strides, strict=True))
        )
        return tuple(cells.tolist()), sum(starts) + self.classes
