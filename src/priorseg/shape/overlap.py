"""How far posed shapes cover a map, for a whole swarm at once and with no image warped."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from priorseg.image.lattice import Lattice, in_three_axes, three_axes
from priorseg.parallel import kernel


@dataclass(frozen=True)
class Target:
    """A map from 0 to 1 on ``lattice``, and 0 in the rest of ``scan``. Beyond the scan, nothing is known."""

    values: np.ndarray
    lattice: Lattice
    scan: Lattice

    @cached_property
    def volume(self) -> float:
        return float(self.values.sum(dtype=np.float64)) * self.lattice.voxel_size

    @cached_property
    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """The map's centre, and its standard deviation along each axis."""
        axes = set(range(self.values.ndim))
        centre, spread = np.empty((2, len(axes)))
        for axis, line in enumerate(self.lattice.lines()):
            weights = self.values.sum(axis=tuple(axes - {axis}), dtype=np.float64) + 1e-12
            centre[axis] = np.average(line.ravel(), weights=weights)
            spread[axis] = np.average((line.ravel() - centre[axis]) ** 2, weights=weights)
        return centre, np.sqrt(spread + self.lattice.spacing**2 / 12)


class Points(NamedTuple):
    """Sample points of a shape's frame, as three rows of millimetres, and the volume that each stands for."""

    places: np.ndarray
    volume: float
    voxels: np.ndarray

    @classmethod
    def of(cls, region: np.ndarray, frame: Lattice, most: int) -> Points:
        voxels = np.flatnonzero(region)
        index = np.sort(np.random.default_rng(0).permutation(voxels)[:most])
        places = np.zeros((3, len(index)), np.float32)
        places[3 - region.ndim :] = (
            frame.low + (np.transpose(np.unravel_index(index, frame.shape)) + 0.5) * frame.spacing
        ).T
        return cls(places, frame.voxel_size * len(voxels) / len(index), index)


def overlaps(weights: np.ndarray, points: Points, poses: np.ndarray, target: Target) -> np.ndarray:
    """For each pose matrix, three integrals over the scan: shape times map, shape, and shape squared.

    ``weights`` is each shape's value at the points, a row a pose.
    """
    lattice = target.lattice
    to_index = in_three_axes(np.linalg.inv(lattice.to_mm) @ poses)
    bounds = np.array([[-1.0] * 3, [1.0] * 3], np.float32)
    bounds[:, 3 - len(lattice.shape) :] = (
        np.array([target.scan.low, target.scan.high]) - lattice.low
    ) / lattice.spacing
    sums = _integrate(weights, points.places, to_index, three_axes(target.values), bounds)
    return np.asarray(sums * points.volume * np.abs(np.linalg.det(poses)))


@kernel
def _integrate(
    weights: np.ndarray, places: np.ndarray, matrices: np.ndarray, values: np.ndarray, bounds: np.ndarray
) -> np.ndarray:
    count, zero = places.shape[1], np.float32(0)
    sums, flat = np.empty((3, len(matrices))), values.reshape(-1)
    voxels, seen, mapped = np.empty(count, np.int32), np.empty(count, np.float32), np.empty(count, np.float32)
    for particle in range(len(matrices)):
        for n in range(count):
            voxels[n], seen[n], mapped[n] = 0, weights[particle, n], weights[particle, n]
        # An axis at a time and without branches, so that it vectorises.
        for axis in range(3):
            x, y, z, shift = matrices[particle, axis]
            length, low, high = np.int32(values.shape[axis]), bounds[0, axis], bounds[1, axis]
            shift, end = shift + np.float32(0.5), np.float32(length)
            for n in range(count):
                place = x * places[0, n] + y * places[1, n] + z * places[2, n] + shift
                on_map = (place >= zero) & (place < end)
                seen[n] *= np.float32((place >= low) & (place < high))
                mapped[n] *= np.float32(on_map)
                voxels[n] = voxels[n] * length + np.int32(place * np.float32(on_map))
        shared = volume = squares = zero
        for n in range(count):
            shared += mapped[n] * flat[np.uint32(voxels[n])]
            volume += seen[n]
            squares += seen[n] * seen[n]
        sums[0, particle], sums[1, particle], sums[2, particle] = shared, volume, squares
    return sums
