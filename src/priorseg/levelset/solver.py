"""Move a contour until its costs and its length balance."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from priorseg.levelset.front import Front
from priorseg.progress import Progress, Step, silent

SWEEPS_PER_ITERATION = 6
# The contour rests when two iterations in a row each move less than this share of the band across it.
_TOLERANCE = 0.002

Table = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From the histograms inside and outside the contour to the cost of each intensity bin."""


class Stop(StrEnum):
    """Why the contour stopped."""

    CONVERGED = "converged"
    ITERATION_LIMIT = "iteration limit"
    VANISHED = "contour vanished"


@dataclass(frozen=True)
class Costs:
    """What it costs a voxel to be inside: ``fixed + table(...)[bins]``. Negative costs draw the contour in.

    A cost of minus or plus infinity pins a voxel inside or outside. ``smoothness_mm`` is the paper's mu:
    a cost of 1 balances a curvature of ``1 / smoothness_mm``. ``edge`` scales it voxel by voxel.
    A band cannot open holes, so voxels that cost more than ``hole`` at the start begin outside.
    """

    fixed: np.ndarray
    smoothness_mm: float
    edge: np.ndarray | None = None
    bins: np.ndarray | None = None
    bin_count: int = 1
    table: Table | None = None
    hole: float | None = None


@dataclass(frozen=True)
class Contour:
    """A level set, negative inside and between -1 and 1, and how it came to rest."""

    phi: np.ndarray
    stop: Stop

    @property
    def mask(self) -> np.ndarray:
        return self.phi < 0


def level_set(mask: np.ndarray) -> np.ndarray:
    """The level set whose inside is ``mask``."""
    return 1 - np.float32(2) * mask


def _histogram(bins: np.ndarray, bin_count: int) -> np.ndarray:
    return np.bincount(bins.ravel(), minlength=bin_count)


def evolve(
    phi: np.ndarray, costs: Costs, spacing: np.ndarray, max_iterations: int, progress: Progress = silent
) -> Contour:
    """Evolve the contour of ``phi``. An iteration refreshes the table and sweeps the band a few times."""
    fixed = np.ascontiguousarray(costs.fixed, np.float32)
    pinned = np.isinf(fixed)
    phi = np.ascontiguousarray(np.clip(phi, -1, 1), np.float32)
    np.sign(fixed, out=phi, where=pinned)
    bins = (
        np.zeros(phi.shape, np.uint16) if costs.bins is None else np.ascontiguousarray(costs.bins, np.uint16)
    )
    counts = np.array([phi.size]) if costs.bins is None else _histogram(bins, costs.bin_count)
    inside = _histogram(bins[phi < 0], costs.bin_count)
    table = np.zeros(len(counts), np.float32)
    if costs.hole is not None and costs.table is not None and inside.any():
        phi[fixed + costs.table(inside, counts - inside).take(bins) > costs.hole] = 1
        inside = _histogram(bins[phi < 0], costs.bin_count)

    unit_mm = spacing.min()
    edge = np.full(phi.shape, costs.smoothness_mm / unit_mm, np.float32)
    if costs.edge is not None:
        edge *= costs.edge
    front = Front(phi, edge, pinned, spacing / unit_mm)
    calm = 0
    for iteration in range(max_iterations):
        progress(Step("level set", iteration / max_iterations))
        if costs.table is not None and inside.any():
            table = costs.table(inside, counts - inside).astype(np.float32)
        crossed = front.advance(fixed, bins, table, inside, SWEEPS_PER_ITERATION)
        if not inside.any():
            return Contour(phi, Stop.VANISHED)
        calm = calm + 1 if crossed <= _TOLERANCE * front.size else 0
        if calm == 2:
            return Contour(phi, Stop.CONVERGED)
    return Contour(phi, Stop.ITERATION_LIMIT)
