"""Between the pixels of a slice and closed polygons, in index coordinates."""

from collections.abc import Iterator, Sequence

import numpy as np

_ON_PATH = 1e-4  # in pixels
_ROUNDED = 0.05  # in pixels: how far short decimals move a corner off the centre of a pixel


def filled(rings: Sequence[np.ndarray], shape: tuple[int, ...], xor: bool = False) -> np.ndarray:
    """The pixels whose centres lie inside the rings or on them.

    A ring within another is a hole, and rings that cross add up. With ``xor``, any overlap is a hole.
    """
    if len(rings) == 1:
        return np.logical_or(*_inside_and_path(rings[0], shape))
    depth, paths = np.zeros(shape, np.int16), np.zeros(shape, bool)
    # Some programs write a contour twice.
    once = {
        np.round([_area(ring), *ring.min(axis=0), *ring.max(axis=0)], 2).tobytes(): ring for ring in rings
    }
    for ring in sorted(once.values(), key=_area, reverse=True):
        low, high = np.floor(ring.min(axis=0)).clip(0), np.ceil(ring.max(axis=0)).clip(0) + 1
        window = tuple(map(slice, low.astype(int), high.astype(int)))
        under = depth[window]
        inside, path = _inside_and_path(ring - low, under.shape)
        paths[window] |= path
        if xor:
            under += inside
        elif (inside := inside & ~path).any():
            under[inside] = np.maximum(under[inside], under[inside].min() + 1)
    return np.asarray((depth % 2 == 1) | paths)


def traced(mask: np.ndarray) -> Iterator[np.ndarray]:
    """One ring for each piece of ``mask``, midway between the pixels in and out.

    Each hole is joined to its ring by a keyhole of no width, which every reader of contours understands.
    """
    from contourpy import contour_generator

    tracer = contour_generator(z=np.pad(mask, 1).T.astype(np.float32), fill_type="OuterOffset")
    for points, offsets in zip(*tracer.filled(0.5, 2), strict=True):
        ring, *holes = (_corners(part[:-1] - 1) for part in np.split(points, offsets[1:-1]))
        # From the lowest hole up, so that a keyhole never crosses a hole that is yet to be joined.
        for hole in sorted(holes, key=lambda hole: hole[:, 0].min()):
            hole = np.roll(hole, -hole[:, 0].argmin(), axis=0)
            gate = np.linalg.norm(ring - hole[0], axis=1).argmin()
            ring = np.concatenate([ring[: gate + 1], hole, hole[:1], ring[gate:]])
        yield ring


def _corners(ring: np.ndarray) -> np.ndarray:
    steps = np.roll(ring, -1, axis=0) - ring
    return np.asarray(ring[(steps != np.roll(steps, 1, axis=0)).any(axis=1)])


def _area(ring: np.ndarray) -> float:
    x, y = (ring - ring[0]).T
    return abs(float(x[:-1] @ y[1:] - x[1:] @ y[:-1])) / 2


def _inside_and_path(ring: np.ndarray, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The pixels with an odd number of the ring's edges before them, and those that lie on an edge."""
    centres = np.rint(ring)
    off = np.abs(ring - centres)
    by_centres = off.max() < _ROUNDED
    start = centres if by_centres else np.where(off < _ON_PATH, centres, ring)
    end = np.concatenate([start[1:], start[:1]])
    # Each edge runs the same way, so that the two sides of a keyhole cancel exactly.
    falling = np.where(start[:, 0] == end[:, 0], start[:, 1] > end[:, 1], start[:, 0] > end[:, 0])[:, None]
    start, end = np.where(falling, end, start), np.where(falling, start, end)
    edges, rows = _whole_numbers(start[:, 0], end[:, 0], shape[0])
    first, run = start[edges], end[edges] - start[edges]
    along = run[:, 0] == 0
    columns = first[:, 1] + (rows - first[:, 0]) * run[:, 1] / np.where(along, 1, run[:, 0])
    counted = rows < end[edges, 0]
    crossings, path = np.zeros((shape[0], shape[1] + 1), bool), np.zeros(shape, bool)
    np.logical_xor.at(
        crossings, (rows[counted], np.ceil(columns[counted]).clip(0, shape[1]).astype(int)), True
    )
    touching = along | (np.abs(columns - np.rint(columns)) < _ON_PATH)
    # An edge that doubles back is a thin line if it joins centres. Else it is a keyhole, of no width.
    if not by_centres and touching.any():
        _, same, counts = np.unique(np.hstack([start, end]), axis=0, return_inverse=True, return_counts=True)
        touching &= counts[same.ravel()][edges] == 1
    if touching.any():
        last = np.where(along, end[edges, 1], columns)
        spans, hit = _whole_numbers(columns[touching] - _ON_PATH, last[touching] + _ON_PATH, shape[1])
        path[rows[touching][spans], hit] = True
    return np.logical_xor.accumulate(crossings, axis=1)[:, :-1], path


def _whole_numbers(low: np.ndarray, high: np.ndarray, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """Each index below ``limit`` in each closed interval: which interval it is in, and the index."""
    first, last = np.ceil(low).clip(0, limit).astype(int), (np.floor(high) + 1).clip(0, limit).astype(int)
    spans = np.repeat(np.arange(len(low)), last - first)
    return spans, first[spans] + np.arange(len(spans)) - np.searchsorted(spans, spans)
