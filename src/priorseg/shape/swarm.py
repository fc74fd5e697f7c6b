"""Particle swarm optimisation with an inertia weight."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class Limits(NamedTuple):
    """The range of each parameter, and the most that it may move in one step."""

    low: np.ndarray
    high: np.ndarray
    speed: np.ndarray


class Best(NamedTuple):
    position: np.ndarray
    fitness: float
    converged: bool


@dataclass(frozen=True)
class Swarm:
    """The defaults, but for ``points``, are Table 1 of Afifi et al."""

    particles: int = 25
    iterations: int = 100
    cognitive: float = 2.0  # the pull toward a particle's own best position
    social: float = 2.0  # and toward the swarm's
    inertia: tuple[float, float] = (0.9, 0.4)
    cooling: int = 80  # the iteration at which the inertia reaches its final value
    patience: int = 30  # stop after more iterations than this without a gain
    points: int = 10_000  # at which a shape's fitness is measured

    def maximise(
        self, fitness: Callable[[np.ndarray], np.ndarray], limits: Limits,
        random: np.random.Generator, start: np.ndarray | None = None,
    ) -> Best:  # fmt: skip
        """``fitness`` scores the whole swarm, a particle a row. One particle may begin at ``start``."""
        size = self.particles, len(limits.low)
        positions = random.uniform(limits.low, limits.high, size)
        velocities = random.uniform(-1, 1, size) * limits.speed
        if start is not None:
            positions[0] = start
        own_best = positions.copy()
        own_fitness = np.full(self.particles, -np.inf)
        last_gain = 0
        for iteration in range(self.iterations):
            scores = fitness(positions)
            if scores.max() > own_fitness.max():
                last_gain = iteration
            better = scores > own_fitness
            own_best[better], own_fitness[better] = positions[better], scores[better]
            if iteration - last_gain > self.patience:
                break
            velocities *= np.interp(iteration, (0, self.cooling), self.inertia)
            velocities += self.cognitive * random.random(size) * (own_best - positions)
            velocities += self.social * random.random(size) * (own_best[own_fitness.argmax()] - positions)
            velocities = np.minimum(np.maximum(velocities, -limits.speed), limits.speed)
            positions = np.minimum(np.maximum(positions + velocities, limits.low), limits.high)
        converged = iteration - last_gain > self.patience
        return Best(own_best[own_fitness.argmax()], float(own_fitness.max()), converged)


QUICK = Swarm(
    particles=20,
    iterations=50,
    cognitive=1.5,
    social=1.5,
    inertia=(0.7, 0.4),
    cooling=40,
    patience=12,
    points=2500,
)
"""For searches that begin near their answer."""
