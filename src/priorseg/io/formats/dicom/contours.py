"""Filling planar contours onto a grid, whether or not it is the series that they were drawn on."""

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise

import numpy as np

from priorseg.errors import InputError
from priorseg.image.box import Box
from priorseg.image.field import Field
from priorseg.image.grid import LPS_TO_RAS, Grid
from priorseg.image.place import placed
from priorseg.image.polygons import filled
from priorseg.io.formats.dicom.geometry import is_resampled
from priorseg.io.limits import check_size

Rings = Sequence[np.ndarray]
Slices = list[tuple[int, Rings]]
"""Sets of rings that lie in one plane, in index coordinates, each with the slice that it fills."""

_OFF_SLICE = 0.3  # in slices: positions are rounded, but a contour further off was drawn on another series
_FLAT_MM = 0.05
_NEXT_PLANE = 1.5  # in slices: a wider gap is a part of the body without contours


def slices_of(rings: Rings, grid: Grid) -> tuple[int, Slices] | None:
    """The axis across which rings in LPS millimetres are stacked, and their slices, if they lie in slices."""
    indices = _indices(rings, grid)
    points, lengths = np.concatenate(indices), list(map(len, rings))
    for axis in 2, 1, 0:
        levels = [float(ring[0, axis]) for ring in indices]
        if np.abs(points[:, axis] - np.rint(levels).repeat(lengths)).max() <= (
            0.51 if is_resampled(grid) else _OFF_SLICE
        ):
            # Contours of one plane cut holes in each other. Two planes that fall on one slice add up.
            planes: dict[float, list[np.ndarray]] = {}
            for level, ring in zip(levels, indices, strict=True):
                planes.setdefault(round(level, 1), []).append(ring)
            return axis, [(round(level), flat) for level, flat in planes.items()]
    return None


def drawn(axis: int, slices: Slices, grid: Grid, xor: bool) -> Field | None:
    if not slices:
        return None
    points = np.concatenate([ring for _, rings in slices for ring in rings])
    low, high = np.floor(points.min(axis=0)), np.ceil(points.max(axis=0)) + 1
    box = Box.between(low, high).clipped(Box.whole((*grid.shape, 1)[:3]))
    if not all(box.shape):
        return None
    within = [other for other in range(3) if other != axis]
    planes = np.zeros((box.shape[axis], *np.take(box.shape, within)), bool)
    corner = np.take(box.low, within)
    for level, rings in slices:
        if box.low[axis] <= level < box.high[axis]:
            planes[level - box.low[axis]] |= filled(
                [ring[:, within] - corner for ring in rings], planes.shape[1:], xor
            )
    return Field.around(np.moveaxis(planes, 0, axis).reshape(box.shape[: grid.ndim]), box.low[: grid.ndim])


def as_slabs(rings: Rings, grid: Grid, xor: bool, reach: Callable[[np.ndarray], np.ndarray]) -> Field | None:
    """Rings from another reconstruction, each as thick as the slice that it was drawn on.

    ``reach`` gives, for a normal, the rows of ``slabs`` that the planes along it stand for.
    """
    normal = normal_of(rings)
    if not normal.any():
        return None
    if not all(is_across(ring, normal) for ring in rings):
        raise InputError(
            "Its contours do not lie in parallel planes. Export them on the slices of one series."
        )
    bounds, canvas = reach(normal), grid
    points = np.concatenate(rings)
    # How far each axis of the grid climbs, over the extent of the rings.
    climbs = np.abs(normal @ (LPS_TO_RAS @ grid.affine)[:3, :3])
    axis = int((climbs / np.linalg.norm(grid.affine[:3, :3], axis=0)).argmax())
    if np.delete(climbs * np.ptp(grid.to_index(points, "lps"), axis=0), axis).sum() > _FLAT_MM:
        canvas, axis = _canvas(points, normal, bounds, min(grid.spacing)), 2
    field = drawn(axis, _through_slabs(rings, normal, bounds, canvas, axis), canvas, xor)
    return placed(field, canvas, grid) if field and canvas is not grid else field


def normal_of(rings: Rings) -> np.ndarray:
    """That of the ring with the most area, or zeros if none has any."""
    areas = (np.cross(ring[:-1] - ring[0], ring[1:] - ring[0]).sum(axis=0) for ring in rings)
    widest = max(areas, key=lambda area: area @ area)
    return np.asarray(widest / np.linalg.norm(widest) if widest @ widest > 1e-12 else np.zeros(3))


def is_across(ring: np.ndarray, normal: np.ndarray) -> bool:
    return bool(np.ptp(ring @ normal) <= 4 * _FLAT_MM)


def slabs(heights: Sequence[float], thickness_mm: float) -> np.ndarray | None:
    """For each plane among the heights of contours: its height, and the lower and upper face of its slice.

    With no stated thickness, the gaps give it if they repeat. None if they do not.
    """
    ordered = np.sort(heights)
    planes = ordered[np.diff(ordered, prepend=-np.inf) > 4 * _FLAT_MM]
    gaps = np.diff(planes)
    joined = np.zeros(len(gaps), bool)
    if not thickness_mm:
        # Thin slices around the target may be followed by thick ones.
        repeats = np.isclose(gaps[1:], gaps[:-1], rtol=0.1)
        if not repeats.any():
            return None
        joined = np.append(repeats, False) | np.append(False, repeats)
        thickness_mm = gaps[joined].min()
    halves = np.where(joined | (gaps < _NEXT_PLANE * thickness_mm), gaps, thickness_mm) / 2
    below, above = np.append(thickness_mm / 2, halves), np.append(halves, thickness_mm / 2)
    return np.column_stack([planes, planes - below, planes + above])


def _indices(rings: Rings, grid: Grid) -> list[np.ndarray]:
    indices = grid.to_index(np.concatenate(rings), "lps")
    return [indices[start:end] for start, end in pairwise([0, *accumulate(map(len, rings))])]


def _through_slabs(rings: Rings, normal: np.ndarray, bounds: np.ndarray, grid: Grid, axis: int) -> Slices:
    """Each slice of the grid, with the rings whose slab holds it, moved into it along their normal."""
    planes: dict[int, list[np.ndarray]] = {}
    for ring, indices in zip(rings, _indices(rings, grid), strict=True):
        planes.setdefault(int(np.abs(bounds[:, 0] - np.mean(ring @ normal)).argmin()), []).append(indices)
    per_mm = np.linalg.solve((LPS_TO_RAS @ grid.affine)[:3, :3], normal)
    slices: Slices = []
    for plane, flat in planes.items():
        level = flat[0][:, axis].mean()
        # The nudge sends all slices that lie on a face between two slabs to the same side.
        first, last = np.ceil(np.sort(level + (bounds[plane, 1:] - bounds[plane, 0]) * per_mm[axis]) - 1e-3)
        for index in range(int(first), int(last)):
            slices.append((index, [ring + (index - level) / per_mm[axis] * per_mm for ring in flat]))
    return slices


def _canvas(points: np.ndarray, normal: np.ndarray, bounds: np.ndarray, spacing_mm: float) -> Grid:
    """A grid around the points whose slices run along their planes, fine enough to be sampled in turn."""
    along = np.cross(normal, np.eye(3)[np.abs(normal).argmin()])
    along /= np.linalg.norm(along)
    axes, thickness = np.array([along, np.cross(normal, along), normal]), np.diff(bounds[:, 1:])
    steps = np.array(
        [spacing_mm / 2, spacing_mm / 2, thickness.min() / np.ceil(thickness.min() / spacing_mm)]
    )
    low, high = (points @ axes.T).min(axis=0), (points @ axes.T).max(axis=0)
    high[2] += thickness.max()
    low[2] = bounds[np.abs(bounds[:, 0] - low[2]).argmin(), 1]
    shape = tuple((np.ceil((high - low) / steps).astype(int) + 1).tolist())
    check_size(shape)
    return Grid.from_steps(shape, axes * steps[:, None], (low + steps / 2) @ axes, LPS_TO_RAS)
