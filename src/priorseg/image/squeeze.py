"""Dropping axes of one voxel, so that a slice is the same 2-D problem however it is stored."""

import numpy as np
from numpy.typing import ArrayLike

from priorseg.errors import InputError
from priorseg.image.box import Box


def long_axes(shape: tuple[int, ...]) -> np.ndarray:
    """The axes that ``numpy.squeeze`` keeps."""
    return np.flatnonzero(np.array(shape) > 1)


class Squeeze:
    """Between a scan and one of its blocks without its axes of one voxel. At least two axes must be left."""

    def __init__(self, block: Box) -> None:
        self.block, self.axes = block, long_axes(block.shape)
        if len(self.axes) < 2:
            raise InputError("The image is a single line of voxels. Give a slice or a volume.")

    def kept(self, values: ArrayLike) -> np.ndarray:
        """Of values with one column an axis, such as a spacing."""
        return np.take(values, self.axes, axis=-1)

    def forward(self, box: Box) -> Box:
        return Box.between(*self.kept(np.subtract(box, self.block.low)))

    def inverse(self, box: Box) -> Box:
        corners = np.array(self.block)
        corners[:, self.axes] = np.add(box, self.kept(self.block.low))
        return Box.between(*corners)
