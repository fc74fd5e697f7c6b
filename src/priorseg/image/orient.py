"""Turning and flipping images without changing a voxel."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from priorseg.errors import InputError
from priorseg.image.grid import Grid
from priorseg.image.image import Image, as_image

_RAS = Grid.from_spacing((1, 1, 1))


def as_volume(image: Image) -> Image:
    """The image with three axes: a 2-D one becomes a single slice."""
    if image.grid.ndim == 3:
        return image
    grid = image.grid.derived((*image.grid.shape, 1), image.grid.affine)
    return Image(image.array[..., None], grid=grid, modality=image.modality)


def turned_like(image: Image, model: Grid = _RAS) -> Image:
    """A three-axis view of ``image`` whose axes run as nearly as they can along those of ``model``."""
    volume = as_volume(image)
    order = [volume.grid.world_axes.index(world) for world in model.world_axes]
    array, affine = volume.array.transpose(order), volume.grid.affine[:, [*order, 3]]
    for axis in range(3):
        if affine[:3, axis] @ model.affine[:3, axis] < 0:
            array = np.flip(array, axis)
            affine[:, 3] += affine[:, axis] * (array.shape[axis] - 1)
            affine[:, axis] *= -1
    return Image(array, grid=volume.grid.derived(array.shape, affine), modality=image.modality)


def array_on(grid: Grid, image: Image | ArrayLike, name: str) -> np.ndarray:
    """The voxels of ``image`` in the order of ``grid``, which must hold the very same voxels.

    An image with no position of its own is taken to lie on ``grid``. ``name`` is for the message.
    """
    image = as_image(image)
    if image.grid.placed and grid.placed:
        for model in grid, grid.in_itk:
            turned = turned_like(image, model)
            if turned.grid.coincides(grid.derived((*grid.shape, 1)[:3], grid.affine)):
                return turned.array.reshape(grid.shape)
    elif (*image.grid.shape, 1)[:3] == (*grid.shape, 1)[:3]:
        return image.array.reshape(grid.shape)
    raise InputError(
        f"The {name} lies on another grid: expected {grid}, got {image.grid}. "
        "Check that the two belong together, or first convert the mask with the scan as its reference."
    )


def aligned(channels: Sequence[Image]) -> list[np.ndarray]:
    """The voxels of each channel, in the order of the first."""
    return [array_on(channels[0].grid, each, f"channel {number}") for number, each in enumerate(channels)]
