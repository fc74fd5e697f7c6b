"""Between the pixels of a slice and closed polygons, in index coordinates."""

from collections.abc import Iterator, Sequence

import numpy as np


def filled(rings: Sequence[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    """The pixels whose centres lie inside an odd number of the rings."""
    start, end = np.concatenate(rings), np.concatenate([np.roll(ring, -1, axis=0) for ring in rings])
    # Each edge runs the same way, so that the two sides of a keyhole cancel exactly.
    rising = (start[:, 0] < end[:, 0])[:, None]
    start, end = np.where(rising, start, end), np.where(rising, end, start)
    first, last = (np.ceil(point[:, 0]).clip(0, shape[0]).astype(int) for point in (start, end))
    edges = np.repeat(np.arange(len(start)), last - first)
    rows = first[edges] + np.arange(len(edges)) - np.searchsorted(edges, edges)
    start, run = start[edges], end[edges] - start[edges]
    columns = np.ceil(start[:, 1] + (rows - start[:, 0]) * run[:, 1] / run[:, 0]).clip(0, shape[1])
    crossings = np.zeros((shape[0], shape[1] + 1), bool)
    np.logical_xor.at(crossings, (rows, columns.astype(int)), True)
    return np.asarray(np.logical_xor.accumulate(crossings, axis=1)[:, :-1])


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
