"""Random shapes of about unit radius, in two dimensions or three, as smooth unions of capsules."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from priorseg.parallel import kernel
from training.draws import Random


@dataclass(frozen=True)
class Shape:
    """Each part is an ellipsoid drawn out by ``lengths`` either way along the first row of its ``axes``."""

    centres: np.ndarray
    axes: np.ndarray
    radii: np.ndarray
    lengths: np.ndarray
    blending: float = 0.05  # parts this near each other melt together
    squareness: float = 0.0

    @property
    def thickness(self) -> float:
        """The depth of the thickest part."""
        return float(self.radii.min(axis=1).max())

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        reach = np.linalg.norm(self.axes * self.radii[..., None], axis=1)
        reach += np.abs(self.axes[:, 0]) * self.lengths[:, None]
        return (self.centres - reach).min(axis=0), (self.centres + reach).max(axis=0)

    def placed(self, centre: np.ndarray, size: float) -> Shape:
        return replace(
            self,
            centres=self.centres * size + centre,
            radii=self.radii * size,
            lengths=self.lengths * size,
            blending=self.blending * size,
        )

    def distance(self, places: np.ndarray) -> np.ndarray:
        """Roughly the signed distance, negative inside, at ``places``: one array of coordinates an axis."""
        count, ndim = self.centres.shape
        # In two dimensions the third row stays zero, so the kernel may be given any third coordinate.
        parts = np.zeros((count, 3, 5), np.float32)
        matrices = self.axes / self.radii[..., None]
        parts[:, :ndim, :ndim] = matrices
        parts[:, :ndim, 3] = -(matrices * self.centres[:, None]).sum(axis=2)
        parts[:, :ndim, 4] = 1 / self.radii
        flat = places.reshape(ndim, -1)
        lengths = (self.lengths / self.radii[:, 0]).astype(np.float32)
        manner = np.float32(self.blending), np.float32(self.squareness)
        return _union(flat[0], flat[1], flat[-1], parts, lengths, *manner).reshape(places.shape[1:])


def ellipsoid(random: Random, ndim: int, flattest: float = 0.45) -> Shape:
    radii = random.uniform(flattest, 1.1, (1, ndim)).clip(max=1)
    squareness = random.uniform(0.2, 1.2) if random.happens(0.1) else 0
    return Shape(
        np.zeros((1, ndim)),
        _rotations(random, 1, ndim),
        radii / radii.max(),
        np.zeros(1),
        0.05,
        min(squareness, 1),
    )


def lobes(random: Random, ndim: int) -> Shape:
    """A body with lobes: round or flat, deeply cleft or melted into it."""
    count = random.integers(2, 8)
    centres = random.normal(0, random.uniform(0.2, 0.45), (count, ndim))
    radii = random.uniform(0.25, 0.8, (count, 1)) * random.uniform(0.4, 1, (count, ndim))
    centres[0], radii[0] = 0, random.uniform(0.45, 0.85, ndim)
    return Shape(
        centres, _rotations(random, count, ndim), radii, np.zeros(count), random.log_uniform(0.05, 0.4)
    )


def sausage(random: Random, ndim: int) -> Shape:
    """A thick, bent and tapering body: a bean, a comma or a curved slab."""
    radius, width = random.uniform(0.2, 0.5), random.log_uniform(1, 2.6)
    turn, length = random.uniform(0, 3.3), random.uniform(1, 2.2)
    return _chain(
        random, ndim, 5, length, radius, turn, wander=0.25, taper=random.uniform(0.3, 1), width=width
    )


def arch(random: Random, ndim: int) -> Shape:
    """A thin band that bends into a C or a U."""
    radius, width = random.uniform(0.08, 0.22), random.log_uniform(1, 3.5)
    return _chain(random, ndim, 7, 3.0, radius, random.uniform(2, 4.6), wander=0.2, taper=1.0, width=width)


def band(random: Random, ndim: int) -> Shape:
    """A thin, tall wall in a U or a V, which often stands upright in the scan."""
    return _chain(
        random, ndim, 7, 3.0, random.uniform(0.06, 0.14), random.uniform(2.2, 3.8),
        wander=random.uniform(0.05, 0.2), taper=1.0, width=random.log_uniform(1.5, 5),
        upright=random.happens(0.7),
    )  # fmt: skip


def tube(random: Random, ndim: int) -> Shape:
    """A long vessel, which often runs along an axis of the scan."""
    return _chain(
        random, ndim, 5, 2.4, random.log_uniform(0.05, 0.22), random.normal(0, 0.6),
        wander=random.uniform(0, 0.25), taper=random.uniform(0.6, 1), width=random.log_uniform(1, 1.5),
        upright=random.happens(0.6),
    )  # fmt: skip


def tree(random: Random, ndim: int) -> Shape:
    """A vessel with branches."""
    parts = [trunk := tube(random, ndim)]
    for _ in range(random.integers(1, 4)):
        radius = trunk.thickness * random.uniform(0.5, 0.9)
        branch = _chain(random, ndim, 2, random.uniform(0.4, 1.2), radius, 0, wander=0.3, taper=0.7, width=1)
        root = branch.centres[0] - branch.axes[0, 0] * branch.lengths[0]
        parts.append(branch.placed(trunk.centres[random.integers(len(trunk.centres))] - root, 1))
    return joined(parts)


def pair(random: Random, ndim: int) -> Shape:
    """Two bodies that may not touch."""
    second = ellipsoid(random, ndim).placed(
        random.direction(ndim) * random.uniform(1, 1.8), random.uniform(0.3, 0.7)
    )
    return joined([ellipsoid(random, ndim).placed(np.zeros(ndim), 0.7), second])


def joined(shapes: list[Shape]) -> Shape:
    names = "centres", "axes", "radii", "lengths"
    arrays = (np.concatenate([getattr(shape, name) for shape in shapes]) for name in names)
    return Shape(*arrays, shapes[0].blending)


def _rotations(random: Random, count: int, ndim: int) -> np.ndarray:
    return np.linalg.qr(random.normal(size=(count, ndim, ndim))).Q


def _chain(
    random: Random, ndim: int, links: int, length: float, radius: float, turn: float,
    wander: float, taper: float, width: float, upright: bool = False,
) -> Shape:  # fmt: skip
    """Links along a curve that turns by ``turn`` radians in one plane, ``width`` times wider across it."""
    angles = turn * np.linspace(-0.5, 0.5, links)
    frames = np.tile(np.eye(ndim), (links, 1, 1))
    frames[:, 0, 0] = frames[:, 1, 1] = np.cos(angles)
    frames[:, 0, 1], frames[:, 1, 0] = np.sin(angles), -np.sin(angles)
    frames += random.normal(0, wander, frames.shape)
    pose = np.eye(ndim)[random.permutation(ndim)] if upright else _rotations(random, 1, ndim)[0]
    square, triangle = np.linalg.qr((frames @ pose).transpose(0, 2, 1))
    axes = square.transpose(0, 2, 1) * np.sign(np.einsum("nii->ni", triangle))[..., None]
    steps = axes[:, 0] * length / links
    centres = steps.cumsum(axis=0) - steps / 2
    sizes = radius * np.linspace(1, taper, links) * np.exp(random.normal(0, 0.08 + wander / 3, links))
    radii = sizes[:, None] * [1, 1, width][:ndim]
    return Shape(
        centres - centres.mean(axis=0), axes, radii, np.full(links, length / links / 2.4), radius / 2
    )


@kernel
def _union(
    x: np.ndarray, y: np.ndarray, z: np.ndarray, parts: np.ndarray, lengths: np.ndarray,
    blending: float, squareness: float,
) -> np.ndarray:  # fmt: skip
    zero, one, tiny = np.float32(0), np.float32(1), np.float32(1e-6)
    distance = np.full(len(x), np.float32(1e3))
    for number in range(len(parts)):
        a0, a1, a2, a3, a4 = parts[number, 0]
        b0, b1, b2, b3, b4 = parts[number, 1]
        c0, c1, c2, c3, c4 = parts[number, 2]
        length = lengths[number]
        for n in range(len(x)):
            u = max(abs(a0 * x[n] + a1 * y[n] + a2 * z[n] + a3) - length, zero)
            v = abs(b0 * x[n] + b1 * y[n] + b2 * z[n] + b3) + tiny
            w = abs(c0 * x[n] + c1 * y[n] + c2 * z[n] + c3)
            norm = np.sqrt(u * u + v * v + w * w)
            slope = np.sqrt(u * u * a4 * a4 + v * v * b4 * b4 + w * w * c4 * c4) / norm
            own = (norm + squareness * (max(u, v, w) - norm) - one) / slope
            overlap = max(blending - abs(own - distance[n]), zero)
            distance[n] = min(own, distance[n]) - overlap * overlap / (np.float32(4) * blending)
    return distance
