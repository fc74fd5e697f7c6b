"""The band of voxels around the contour, and the kernels that move it.

The level set ``phi`` is negative inside and held between -1 and 1, so it is flat a few voxels from the
contour and needs no reinitialising. A sweep takes one semi-implicit step down the energy

    sum(edge * |grad phi|) - sum(cost * phi)

whose descent is ``dphi/dt = div(edge * grad phi / |grad phi|) + cost``. Only voxels beside one that has
just moved are visited, so work follows the contour's length and ends when the contour rests.
"""

import numpy as np

from priorseg.image.neighbours import neighbours
from priorseg.parallel import kernel

_QUEUED, _IN_BAND = 1, 2
_FLAT = np.float32(0.02)  # keeps 1 / |grad phi| finite on the plateaus
_RESTING = np.float32(0.02)  # a smaller change of phi wakes nobody
_OVERSHOOT = np.float32(1.6)  # successive over-relaxation


class Front:
    """A contour in motion. ``phi`` is changed in place; lengths are in units of the finest spacing."""

    def __init__(self, phi: np.ndarray, edge: np.ndarray, locked: np.ndarray, spacing: np.ndarray) -> None:
        links, strides, steps = neighbours(phi.shape, spacing)
        self._geometry = links, strides, (1 / steps**2).astype(np.float32)
        self._phi, self._edge = phi.reshape(-1), edge.reshape(-1)
        self._conductance = self._edge / np.sqrt(_FLAT)
        # A locked voxel looks as if it were listed already, so it never is.
        self._state = locked.reshape(-1) * np.uint8(_QUEUED | _IN_BAND)
        self._band, self._queue, self._next_queue = np.empty((3, phi.size + 1), np.uint32)
        start = np.flatnonzero(_beside_contour(phi) & ~locked)
        self._band[: len(start)] = start
        self._state[start] = _IN_BAND
        self.size = len(start)

    def advance(
        self, fixed: np.ndarray, bins: np.ndarray, table: np.ndarray, inside_counts: np.ndarray, sweeps: int
    ) -> int:
        """Move under the cost ``fixed + table[bins]``, keeping the histogram ``inside_counts`` up to date.

        Returns how many voxels changed side.
        """
        fields = self._phi, self._edge, self._conductance, self._state
        lists = self._band, self._queue, self._next_queue
        costs = fixed.reshape(-1), bins.reshape(-1), table, inside_counts
        self.size, crossed = _advance(*fields, *self._geometry, *lists, *costs, self.size, sweeps)
        return crossed


def _beside_contour(phi: np.ndarray) -> np.ndarray:
    inside = phi < 0
    beside = np.abs(phi) < 1
    for axis in range(phi.ndim):
        marks, sides = beside.swapaxes(0, axis), inside.swapaxes(0, axis)
        crossing = sides[1:] != sides[:-1]
        marks[1:] |= crossing
        marks[:-1] |= crossing
    return beside


@kernel
def _advance(
    phi: np.ndarray, edge: np.ndarray, conductance: np.ndarray, state: np.ndarray,
    links: np.ndarray, strides: np.ndarray, weights: np.ndarray,
    band: np.ndarray, queue: np.ndarray, next_queue: np.ndarray,
    fixed: np.ndarray, bins: np.ndarray, table: np.ndarray, inside_counts: np.ndarray,
    band_size: int, sweeps: int,
) -> tuple[int, int]:  # fmt: skip
    one, half = np.float32(1), np.float32(0.5)
    # The costs have changed, so the whole band wakes; what lies on a plateau leaves it.
    waiting = 0
    for n in range(band_size):
        voxel = np.uint64(band[n])
        here, link, steepness = phi[voxel], np.uint64(links[voxel]), np.float32(0)
        for axis in range(len(strides)):
            before = phi[voxel - strides[axis] * (link & np.uint64(1))] - here
            after = phi[voxel + strides[axis] * (link >> np.uint64(1) & np.uint64(1))] - here
            steepness += weights[axis] * (before * before + after * after)
            link >>= np.uint64(2)
        conductance[voxel] = edge[voxel] / np.sqrt(_FLAT + half * steepness)
        state[voxel] = 0
        if steepness > 0 or abs(here) < 1:
            band[waiting] = queue[waiting] = voxel
            state[voxel] = _QUEUED | _IN_BAND
            waiting += 1
    band_size, crossed = waiting, 0

    for _ in range(sweeps):
        woken = 0
        for n in range(waiting):
            voxel = np.uint64(queue[n])
            if not state[voxel] & _IN_BAND:
                band[band_size] = voxel
                band_size += 1
            state[voxel] = _IN_BAND
            here, link, own = phi[voxel], np.uint64(links[voxel]), conductance[voxel]
            pull = stiffness = rise = squares = total = np.float32(0)
            for axis in range(len(strides)):
                for side in range(2):
                    exists = link & np.uint64(1)
                    other = voxel + strides[axis] * exists if side else voxel - strides[axis] * exists
                    weight, step = weights[axis] * np.float32(exists), phi[other] - here
                    coupling = half * weight * (own + conductance[other])
                    pull, stiffness = pull + coupling * step, stiffness + coupling
                    total, rise, squares = (
                        total + weight,
                        rise + weight * step,
                        squares + weight * step * step,
                    )
                    link >>= np.uint64(1)
            force = pull + fixed[voxel] + table[bins[voxel]]
            moved = max(-one, min(one, here + _OVERSHOOT * force / (stiffness + np.float32(1e-6))))
            change = moved - here
            phi[voxel] = moved
            steepness = squares - change * (rise + rise - total * change)
            conductance[voxel] = edge[voxel] / np.sqrt(_FLAT + half * abs(steepness))
            if (moved < 0) != (here < 0):
                inside_counts[bins[voxel]] += 1 if moved < 0 else -1
                crossed += 1
            if abs(change) > _RESTING:
                next_queue[woken] = voxel
                state[voxel] |= _QUEUED
                woken += 1
                link = np.uint64(links[voxel])
                for axis in range(len(strides)):
                    for side in range(2):
                        exists = link & np.uint64(1)
                        other = voxel + strides[axis] * exists if side else voxel - strides[axis] * exists
                        next_queue[woken] = other
                        woken += 1 - (state[other] & _QUEUED)
                        state[other] |= _QUEUED
                        link >>= np.uint64(1)
        queue, next_queue, waiting = next_queue, queue, woken

    for n in range(waiting):
        if not state[queue[n]] & _IN_BAND:
            band[band_size] = queue[n]
            band_size += 1
    return band_size, crossed
