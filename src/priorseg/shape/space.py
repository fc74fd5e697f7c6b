"""The principal components of aligned signed distance maps, and the fit of one to a map."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from priorseg.image.lattice import Lattice, warp
from priorseg.shape.overlap import Points, Target, overlaps
from priorseg.shape.pose import matrices
from priorseg.shape.swarm import Limits, Swarm

MOST_MODES = 8
_POINTS = 2500

Fitness = Callable[[np.ndarray, np.ndarray, Target], np.ndarray]
"""From the volume that each shape shares with the target, and its own volume, to its score."""


class Fit(NamedTuple):
    """A shape in a scan: the weight of each mode in standard deviations, and the pose."""

    weights: np.ndarray
    pose: np.ndarray
    fitness: float = 0.0
    converged: bool = True


@dataclass(frozen=True)
class ShapeSpace:
    """Equation 10: a shape is ``mean + weights @ modes``, in millimetres and negative inside."""

    frame: Lattice
    mean: np.ndarray
    modes: np.ndarray

    def __post_init__(self) -> None:
        if not self.frame.shape == self.mean.shape == self.modes.shape[1:]:
            raise ValueError("a shape's arrays do not fill its frame")

    @classmethod
    def learn(cls, frame: Lattice, maps: np.ndarray) -> tuple[ShapeSpace, np.ndarray]:
        """The space of the aligned ``maps``, and the weights that give each of them."""
        mean = maps.mean(axis=0)
        deviations = (maps - mean).reshape(len(maps), -1).astype(np.float64)
        # Equation 8's matrix is voxels by voxels; this small one has the same eigenvalues.
        variances, mixes = np.linalg.eigh(deviations @ deviations.T / deviations.size)
        kept = np.flatnonzero(variances > (1e-3 * frame.spacing.min()) ** 2)[::-1][:MOST_MODES]
        weights = mixes[:, kept] * np.sqrt(len(maps))
        modes = (weights.T @ deviations / len(maps)).reshape(-1, *frame.shape).astype(np.float32)
        return cls(frame, mean, modes), weights

    def distances(self, weights: np.ndarray) -> np.ndarray:
        """A shape's signed distance map on the frame. One that would vanish keeps its deepest part."""
        distances = self.mean + np.tensordot(weights.astype(np.float32), self.modes, 1)
        return np.asarray(distances - np.float32(max(distances.min() + self.frame.spacing.min() / 2, 0)))

    def matrix(self, fit: Fit) -> np.ndarray:
        return matrices(fit.pose, self.mean.ndim)

    def draw(self, fit: Fit, lattice: Lattice) -> np.ndarray:
        """The signed distance map of a fit, on a lattice of the scan."""
        return warp(self.distances(fit.weights), self.frame, lattice, np.linalg.inv(self.matrix(fit)))

    def block(self, fit: Fit, margin_mm: float) -> tuple[np.ndarray, np.ndarray]:
        """The corners of a block of the scan that holds a fit."""
        matrix = self.matrix(fit)
        inside = Points.of(self.distances(fit.weights) < 0, self.frame, _POINTS).places[-self.mean.ndim :]
        places = matrix[:-1, :-1] @ inside + matrix[:-1, -1:]
        return places.min(axis=1) - margin_mm, places.max(axis=1) + margin_mm

    @cached_property
    def mean_target(self) -> Target:
        """The mean shape as a map, for its volume and moments."""
        inside = self.distances(np.zeros(len(self.modes))) < 0
        return Target(inside.astype(np.float32), self.frame, self.frame)

    @cached_property
    def _samples(self) -> dict[int, tuple[Points, np.ndarray, np.ndarray]]:
        return {}

    def _sampled(self, most: int) -> tuple[Points, np.ndarray, np.ndarray]:
        """Points that some likely shape covers, with the mean and the modes there."""
        if most not in self._samples:
            mean = self.distances(np.zeros(len(self.modes)))
            reach = 2 * np.sqrt((self.modes**2).sum(axis=0)) + self.frame.spacing.max()
            points = Points.of(mean < reach, self.frame, most)
            modes = self.modes.reshape(-1, mean.size)
            self._samples[most] = points, mean.ravel()[points.voxels], modes[:, points.voxels]
        return self._samples[most]

    def fit(
        self, target: Target, fitness: Fitness, swarm: Swarm, poses: Limits, sigmas: float,
        random: np.random.Generator, start: Fit | None = None,
    ) -> Fit:  # fmt: skip
        """The best shape within ``sigmas`` standard deviations of the mean, in the best of ``poses``."""
        (points, mean, modes), count = self._sampled(swarm.points), len(self.modes)
        sharpness = np.float32(1 / self.frame.spacing.mean())

        def score(particles: np.ndarray) -> np.ndarray:
            inside = (0.5 - sharpness * (mean + particles[:, :count].astype(np.float32) @ modes)).clip(0, 1)
            posed = matrices(particles[:, count:], self.mean.ndim)
            shared, volume, _ = overlaps(inside, points, posed, target)
            return fitness(shared, volume, target)

        reach = np.full(count, sigmas)
        limits = Limits(*map(np.append, (-reach, reach, reach / 5), poses))
        first = None if start is None else np.append(start.weights, start.pose)
        best = swarm.maximise(score, limits, random, first)
        return Fit(best.position[:count], best.position[count:], best.fitness, best.converged)


def soft_dice(shared: np.ndarray, volume: np.ndarray, target: Target) -> np.ndarray:
    return np.asarray(2 * shared / (volume + target.volume + 1e-9))
