"""A block of a scan on a small grid, at a cost that hardly grows with the block."""

import numpy as np

from priorseg.image.box import Box
from priorseg.image.lattice import Lattice, resample
from priorseg.intensity.histogram import cleaned

_SAMPLES = 1.3  # voxels of the scan that are read for each small one, at least, along each axis


def sampled(array: np.ndarray, box: Box, shape: tuple[int, ...]) -> np.ndarray:
    """The intensities in ``box``, from 0 to 1, stretched over ``shape`` voxels. The array's edges repeat."""
    target = Lattice(shape, np.array(box.low, float), np.divide(box.shape, shape))
    box = box.clipped(Box.whole(array.shape))
    lengths = np.array(box.shape)
    # With an odd stride, the samples can lie the same from both ends, so a flipped scan gives the same ones.
    strides = np.maximum((target.spacing / _SAMPLES - 1) // 2 * 2 + 1, 1).astype(int)
    strides = np.where(lengths > 2 * strides, strides, 1)
    spare = (lengths - 1) % strides
    first = (spare + strides * (spare % 2)) // 2
    samples = array[box.slices][tuple(map(slice, first, lengths - first, strides))]
    source = Lattice(samples.shape, box.low + first + 0.5 - strides / 2, strides.astype(float))
    return resample(cleaned(samples), source, target)
