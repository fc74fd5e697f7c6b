"""What a scanner does to anatomy: shading, blur, coarse voxels, noise, speckle and clipping."""

import numpy as np
from scipy import ndimage

from priorseg.image.filters import blur, resize
from training.anatomy import Anatomy
from training.draws import Random

_SMALL = {2: 0.42, 3: 0.22}  # the share of windows that hold fewer voxels of the scan than of their own


def acquire(random: Random, anatomy: Anatomy) -> tuple[np.ndarray, np.ndarray]:
    """The image and the truth, scanned on a coarser grid and enlarged to the window again."""
    image, modality, shape = anatomy.image, anatomy.modality, anatomy.shape
    # Most objects have more voxels than the window, and shrinking them leaves their edges sharp.
    small = random.happens(_SMALL[len(shape)])
    scanned = np.full(len(shape), round(random.log_uniform(13, shape[0])) if small else shape[0])
    if len(shape) == 3 and random.happens(0.45):  # the engine puts the axis with the fewest voxels last
        scanned[-1] = random.log_uniform(6, scanned[0])
    sigma = random.log_uniform(0.3, 1.1) if small or random.happens(0.25) else random.uniform(0.1, 0.5)
    if modality == "pet":
        image, sigma = _uptake(random, anatomy), random.uniform(0.7, 1.6)
    elif modality != "ct":
        image = (image + 0.1) * np.exp(random.field(shape, 3) * random.log_uniform(0.02, 0.25))
    image = blur(resize(image, scanned), np.where(scanned < scanned[0], 0.3, sigma))
    if modality == "ultrasound":
        image = _echoes(random, image)
    if not (modality == "phantom" and random.happens(0.3)):
        noise = blur(random.standard_normal(scanned, np.float32), random.uniform(0.15, 0.8))
        strongest = 0.3 if modality == "phantom" else 0.11
        image += noise * (random.log_uniform(0.004, strongest) / noise.std() / (1 + (modality == "pet")))
    if modality == "ct" and random.happens(0.5):
        image = image.clip(random.uniform(-0.3, 0.1), random.uniform(0.85, 1.4))
    elif modality == "mr":
        image = np.abs(image).clip(None, random.uniform(0.9, 2)) ** random.log_uniform(0.7, 1.6)
    if random.happens(0.05):
        image = -image
    truth = anatomy.truth
    if 1.5 * scanned.min() < shape[0]:
        truth = resize(truth, scanned) > 0.5
        if modality == "mr" and scanned[-1] < scanned[0] / 2 and random.happens(0.4):
            _breathe(random, image, truth)
        truth = resize(truth, shape)
    return resize(image, shape), truth


def _breathe(random: Random, *stacks: np.ndarray) -> None:
    """Shift each slice of the stacks alike, as when each is scanned in a breath of its own."""
    for level in range(stacks[0].shape[-1]):
        shift = np.rint(random.normal(0, len(stacks[0]) / 40, 2)).astype(int)
        for stack in stacks:
            stack[..., level] = ndimage.shift(stack[..., level], shift, order=0, mode="nearest")


def _uptake(random: Random, anatomy: Anatomy) -> np.ndarray:
    """A hot target, uneven and often cold at its heart, whose drawn outline reaches beyond the uptake."""
    depth = blur(anatomy.truth, len(anatomy.truth) * random.uniform(0.01, 0.08))
    hot = anatomy.truth * depth ** random.uniform(0, 2) * np.exp(anatomy.broad() * random.uniform(0.1, 0.6))
    if random.happens(0.4):
        hot *= 1 - (5 * (depth + 0.1 * anatomy.broad() - 0.85)).clip(0, 0.95)
    return hot + np.exp(2.5 * anatomy.image.clip(0, 1)) * random.log_uniform(0.01, 0.08)


def _echoes(random: Random, image: np.ndarray) -> np.ndarray:
    """Speckle that is drawn out across the beam, bright edges that face it, and shadows along it."""
    beam = random.integers(image.ndim)
    along = np.arange(image.ndim) == beam
    image = image.clip(0.02) + np.abs(np.gradient(image, axis=beam)) * random.uniform(0, 2)
    grain = np.where(along, 1, random.uniform(0.25, 0.7)) * image.shape * random.uniform(0.5, 1)
    image *= np.exp(random.field(image.shape, grain) * random.uniform(0.08, 0.35))
    shadows = random.field(image.shape, np.where(along, 1.5, random.uniform(4, 12)))
    return image * np.exp(shadows * random.uniform(0, 0.4))
