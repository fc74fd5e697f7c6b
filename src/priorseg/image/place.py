"""Moving a mask from one grid to another."""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from priorseg.image.box import Box
from priorseg.image.grid import Grid


class Patch(NamedTuple):
    """The voxels of ``box``. All others are 0."""

    box: Box
    values: np.ndarray

    @classmethod
    def around(cls, values: np.ndarray, low: tuple[int, ...] | int = 0) -> "Patch | None":
        """The part of an array that is not 0, or None. The array's first voxel has the indices ``low``."""
        if not values.any():
            return None
        box = Box.around(values)
        return cls(box.shifted(low), values[box.slices])


def is_clipped(patch: Patch, source: Grid, target: Grid) -> bool:
    """Whether some of a patch of ``source`` lies beyond the edges of ``target``."""

    def beyond(indices: np.ndarray) -> bool:
        places = target.to_index(source.to_world(indices))
        return bool(((places < -0.99) | (places > np.array((*target.shape, 1)[:3]) - 0.01)).any())

    corners = np.array(list(product(*zip(patch.box.low, np.subtract(patch.box.high, 1), strict=True))))
    return beyond(corners) and beyond(np.argwhere(patch.values) + patch.box.low)


def placed(patch: Patch, source: Grid, target: Grid) -> Patch | None:
    """What ``target`` sees of a patch of ``source``: each voxel takes the value that lies at its centre."""
    low, shape = (*patch.box.low, 0)[:3], (*patch.box.shape, 1)[:3]
    to_target = np.linalg.inv(target.affine) @ source.affine
    corners = (np.array(list(product(*((0, length) for length in shape)))) + low - 0.5) @ to_target[:3, :3].T
    corners += to_target[:3, 3]
    whole = Box.whole((*target.shape, 1)[:3])
    box = Box.between(np.floor(corners.min(axis=0)), np.ceil(corners.max(axis=0)) + 1).clipped(whole)
    if not all(box.shape):
        return None
    back = np.linalg.inv(to_target)
    # The nudge sends all centres that lie on a face between two voxels to the same side.
    offset = back[:3, :3] @ box.low + back[:3, 3] - low + 1e-3
    values = ndimage.affine_transform(
        patch.values.reshape(shape), back[:3, :3], offset, box.shape, order=0, mode="grid-constant"
    )
    return Patch.around(values.reshape(box.shape[: target.ndim]), box.low[: target.ndim])
