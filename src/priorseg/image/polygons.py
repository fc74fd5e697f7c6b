"""Between the pixels of a slice and closed polygons, in index coordinates."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate, compress

import numpy as np

_ON_PATH = 1e-4  # in pixels
_ROUNDED = 0.05  # in pixels: how far short decimals move a corner off the centre of a pixel


def filled(rings: Sequence[np.ndarray], shape: tuple[int, ...], xor: bool = False) -> np.ndarray:
    """The pixels whose centres lie inside the rings or on them.

    A ring within another is a hole, and rings that cross add up. With ``xor``, any overlap is a hole.
    """
    points, firsts = np.concatenate(rings), _firsts(rings)
    lows, highs = np.minimum.reduceat(points, firsts), np.maximum.reduceat(points, firsts)
    reaches = (lows[:, None] <= highs).all(axis=-1)
    # Most rings are far from all others, and those are filled in one go.
    alone = ((reaches & reaches.T).sum(axis=1) == 1) | xor
    if alone.all():
        return np.asarray(np.logical_or(*_inside_and_path(rings, shape)))
    depth, paths = np.zeros(shape, np.int16), np.zeros(shape, bool)
    if alone.any():
        depth[...], paths = _inside_and_path(list(compress(rings, alone)), shape)
    # By size, and only once each, since some programs write a contour twice.
    close = {
        (_area(rings[n]), *lows[n].tolist(), *highs[n].tolist()): n for n in np.flatnonzero(~alone).tolist()
    }
    for _, n in sorted(close.items(), reverse=True):
        low, high = np.floor(lows[n]).astype(int).clip(0), np.ceil(highs[n]).astype(int).clip(0) + 1
        under = depth[window := tuple(map(slice, low, high))]
        inside, path = _inside_and_path([rings[n] - low], under.shape)
        paths[window] |= path
        if (inside := inside & ~path).any():
            under[inside] = np.maximum(under[inside], under[inside].min() + 1)
    return np.asarray((depth & 1).astype(bool) | paths)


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


def _firsts(rings: Sequence[np.ndarray]) -> list[int]:
    return [0, *accumulate(map(len, rings[:-1]))]


def _area(ring: np.ndarray) -> float:
    x, y = (ring - ring[0]).T
    return round(abs(float(x[:-1] @ y[1:] - x[1:] @ y[:-1])) / 2, 3)


def _inside_and_path(rings: Sequence[np.ndarray], shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The pixels with an odd number of edges before them, and those that lie on an edge."""
    points, firsts, lengths = np.concatenate(rings), _firsts(rings), list(map(len, rings))
    centres = np.rint(points)
    off = np.abs(points - centres)
    by_centres = (np.maximum.reduceat(off, firsts).max(axis=1) < _ROUNDED).repeat(lengths)
    start, following = (
        np.where(by_centres[:, None] | (off < _ON_PATH), centres, points),
        np.arange(len(points)) + 1,
    )
    following[np.add(firsts, lengths) - 1] = firsts
    # Each edge runs the same way, so that the two sides of a keyhole cancel exactly. Complex numbers sort so.
    ends = np.sort(np.ascontiguousarray(np.hstack([start, start[following]]), float).view(complex), axis=1)
    start, end = ends.view(float)[:, :2], ends.view(float)[:, 2:]
    edges, rows = _whole_numbers(start[:, 0], end[:, 0], shape[0])
    first, last = start[edges], end[edges]
    run = last - first
    along = run[:, 0] == 0
    columns = first[:, 1] + (rows - first[:, 0]) * run[:, 1] / (run[:, 0] + along)
    counted = rows < last[:, 0]
    crossings, path = np.zeros((shape[0], shape[1] + 1), bool), np.zeros(shape, bool)
    np.logical_xor.at(crossings, (rows[counted], _within(np.ceil(columns[counted]), shape[1])), True)
    if len(hits := np.flatnonzero(along | (np.abs(columns - np.rint(columns)) < _ON_PATH))):
        # An edge that doubles back is a thin line if it joins centres. Else it is a keyhole, of no width.
        times = Counter(map(bytes, ends[np.unique(edges[hits])]))
        hits = hits[[by_centres[edge] or times[bytes(ends[edge])] == 1 for edge in edges[hits]]]
        to = np.where(along, last[:, 1], columns)[hits]
        spans, hit = _whole_numbers(columns[hits] - _ON_PATH, to + _ON_PATH, shape[1])
        path[rows[hits][spans], hit] = True
    return np.logical_xor.accumulate(crossings, axis=1)[:, :-1], path


def _whole_numbers(low: np.ndarray, high: np.ndarray, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """Each index below ``limit`` in each closed interval: which interval it is in, and the index."""
    first, last = _within(np.ceil(low), limit), _within(np.floor(high) + 1, limit)
    spans = np.arange(len(low)).repeat(last - first)
    return spans, first[spans] + np.arange(len(spans)) - spans.searchsorted(spans)


def _within(whole: np.ndarray, limit: int) -> np.ndarray:
    return np.asarray(np.minimum(np.maximum(whole, 0), limit), int)  # quicker than clip on short arrays
