"""The channels that the promptable network sees. Training and use share this code.

Changing a channel or a window's proportions means training the networks again.
"""

import math
from typing import NamedTuple

import numpy as np

from priorseg.image.distance import geodesic_distance
from priorseg.image.filters import blur
from priorseg.intensity.histogram import quantiles

CHANNELS = 8
# A window's side is this much of its object's extent on that axis, plus this much of the mean extent.
AROUND_MASK, AROUND_BOX = (1.25, 0.3), (1.1, 0.15)
BOX_MARGIN = 0.125  # of a box's width, on each side
_GRAIN_SIGMA = 1 / 30  # of the window: the blur that takes the noise out
_GRAINY = (0.4, 0.9)  # noise over contrast, from where that blur begins to where it is whole
_CONTRAST = 0.35  # the quantile of the differences from the middle that counts as the contrast
_MARK_SIGMA = 1.2  # in voxels of the window
_LEAST_SPREAD = 0.01  # of the window's range, so that an image with no noise has finite contrast


class View(NamedTuple):
    """An image and its prompts on the voxels of one window. ``box`` and ``previous`` run from 0 to 1."""

    image: np.ndarray
    inside: np.ndarray
    outside: np.ndarray
    box: np.ndarray
    previous: np.ndarray


def window_sides(extents: np.ndarray, proportions: tuple[float, float]) -> np.ndarray:
    """The sides of the window around an object, which follow its shape so that few voxels are wasted."""
    own, shared = proportions
    return np.asarray(own * extents + shared * extents.prod() ** (1 / len(extents)))


def denoised(image: np.ndarray) -> np.ndarray:
    """The image, the smoother the more its noise outweighs the contrast around its middle."""
    smooth, every = blur(image, _GRAIN_SIGMA * len(image)), (slice(None, None, 3),) * image.ndim
    middle = smooth[(slice(len(image) // 3, -len(image) // 3),) * image.ndim]
    (contrast,) = quantiles(np.abs(smooth[every] - quantiles(middle, 0.5)[0]), _CONTRAST)
    (noise,) = quantiles(np.abs(image[every] - smooth[every]), 0.5)
    grain = float(np.interp(noise / (contrast + 1e-9), _GRAINY, (0, 1)))
    return np.asarray(image + np.float32(grain) * (smooth - image))


def encode(view: View) -> np.ndarray:
    """The network's input, channels first. No channel depends on the unit of intensity.

    The image comes three times: over its own range, and around the object's intensity at the contrast of
    the surroundings and of the object's own texture. So soft tissue stays visible beside air and bone.
    """
    image = view.image
    near_inside, near_outside = _spots(view.inside), _spots(view.outside)
    sparse = image[(slice(None, None, 2),) * image.ndim]
    low, high = quantiles(sparse, 0.02, 0.98)
    span = max(high - low, 0.1 * float(np.ptp(image)), 1e-12)
    sample = image[_reference(view, near_inside)]
    (level,) = quantiles(sample, 0.5)
    texture = quantiles(np.abs(sample - level), 0.5)[0] + _LEAST_SPREAD * span
    contrast = quantiles(np.abs(sparse - level), 0.6)[0] + texture

    channels = np.empty((CHANNELS, *image.shape), np.float32)
    channels[0] = ((image - (low + high) / 2) * (2 / span)).clip(-2, 2)
    channels[1] = 2 * np.tanh((image - level) * (0.6 / contrast))
    channels[2] = np.tanh((image - level) * (0.25 / texture))
    channels[3] = 3 * (near_inside - near_outside)
    heights = blur(channels[1], 1.0)
    # What reaches beyond a box is not the object that the box was drawn around.
    background = view.outside | (view.box < 0.5 * view.box.max())
    channels[4], channels[5] = _nearness(view.inside, heights), _nearness(background, heights)
    channels[6], channels[7] = view.box, view.previous
    return channels


def _spots(marks: np.ndarray) -> np.ndarray:
    """A spot of height 1 on each mark."""
    if not marks.any():
        return np.zeros(marks.shape, np.float32)
    return np.minimum(blur(marks, _MARK_SIGMA) * (_MARK_SIGMA * math.sqrt(2 * math.pi)) ** marks.ndim, 1)


def _reference(view: View, near_inside: np.ndarray) -> np.ndarray:
    """The voxels that most likely show the object: its mask and marks, or else the middle of the window."""
    known = (view.previous > 0.5) | (near_inside > 0.05)
    if not known.any():
        known[tuple(slice(3 * side // 8, 5 * side // 8) for side in known.shape)] = True
    return np.asarray(known)


def _nearness(marks: np.ndarray, heights: np.ndarray) -> np.ndarray | float:
    """Falls with the geodesic distance from ``marks``: fast across an edge, slowly within a region."""
    if not marks.any():
        return 0.0
    toll = np.full(marks.shape, 2 / len(marks), np.float32)
    return np.asarray(2 / (1 + geodesic_distance(marks, heights, toll, np.ones(marks.ndim), rounds=2)))
