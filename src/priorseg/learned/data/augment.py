"""Augmentation: other patients, scanners and errors, made from the few scans that were labelled."""

import numpy as np

from priorseg.image.filters import resize
from priorseg.image.lattice import Lattice
from priorseg.shape.pose import matrices, pose
from priorseg.shape.prior import ShapePrior

_KNOTS = np.linspace(0, 1, 7)


def appearance(values: np.ndarray, soft_labels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Channels with each structure brightened or dimmed, a random rising curve, shading and noise."""
    strength = random.uniform(0.3, 1.3)
    changed = values.copy()
    for channel in changed:
        for label in soft_labels:  # contrast agents vary more than a few scans show
            level = (channel * label).sum() / (label.sum() + 1e-6)
            # The change is in proportion to brightness, as enhancement is, and spares fat and fluid within.
            gain = np.float32(np.exp(strength * random.normal(0, 0.23)) - 1)
            channel += label * gain * (0.5 * level + 0.5 * channel) * np.minimum(channel / (level + 1e-3), 1)
            if random.random() < 0.4:  # lesions, which an organ's label includes
                spots = 4 * (smooth_noise(channel.shape, int(random.integers(5, 12)), random) - 1.1)
                channel += spots.clip(0, 1) * label * channel * np.float32(random.uniform(-0.55, 0.3))
        channel *= 1 + np.float32(0.04 * strength) * smooth_noise(channel.shape, 3, random)
        if random.random() < 0.3:
            sigma = np.float32(random.uniform(0, 0.03))
            channel += sigma * random.standard_normal(channel.shape, np.float32) * (channel > 0.02)
        steps = np.exp(random.normal(0, 0.22 * strength, len(_KNOTS) - 1))
        curve = np.append(0, steps.cumsum()) / steps.sum() * np.exp(random.normal(0, 0.07 * strength))
        table = np.interp(np.linspace(0, 1, 1024), _KNOTS, curve).clip(0, 1).astype(np.float32)
        channel[...] = table.take((channel.clip(0, 1) * 1023).astype(np.uint16))
    return changed


def linear_map(ndim: int, random: np.random.Generator) -> np.ndarray:
    """A matrix that stretches and turns a little."""
    scales = np.exp(random.normal(0, 0.14) + random.normal(0, 0.08, ndim))
    angles = random.normal(0, 7 if random.random() < 0.8 else 18, ndim * (ndim - 1) // 2)
    return matrices(pose(np.zeros(ndim), scales, angles), ndim)[:-1, :-1]


class DeformedPrior:
    """A prior whose outline is moved by about ``depth_mm``, in so many bumps along each axis."""

    def __init__(self, prior: ShapePrior, depth_mm: float, bumps: int, random: np.random.Generator) -> None:
        self.block = prior.block
        self.to_frame = prior.to_frame
        self._prior = prior
        self._depth_mm = depth_mm
        self._bumps = bumps
        self._seed = random.integers(2**32)

    def distances(self, lattice: Lattice) -> np.ndarray:
        distances = self._prior.distances(lattice)
        random = np.random.default_rng(self._seed)
        field = smooth_noise(lattice.shape, self._bumps, random) + np.float32(random.uniform(-1, 1))
        return distances + min(self._depth_mm, 0.4 * abs(float(distances.min()))) * field


def draw_voxels(weights: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """So many indices in rising order, each as likely as its weight."""
    totals = weights.clip(0).cumsum(dtype=np.float64)
    return np.searchsorted(totals, np.sort(random.random(count)) * totals[-1])


def smooth_noise(shape: tuple[int, ...], bumps: int, random: np.random.Generator) -> np.ndarray:
    """A field with a standard deviation of about 1 and so many bumps along each axis."""
    return resize(1.5 * random.standard_normal((bumps,) * len(shape), np.float32), shape)
