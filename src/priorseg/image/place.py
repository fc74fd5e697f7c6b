"""Moving a mask from one grid to another."""

from itertools import product

import numpy as np
from scipy import ndimage

from priorseg.image.box import Box
from priorseg.image.field import Field
from priorseg.image.grid import Grid


def is_clipped(field: Field, source: Grid, target: Grid) -> bool:
    """Whether some of a field of ``source`` lies beyond the edges of ``target``."""

    def beyond(indices: np.ndarray) -> bool:
        places = target.to_index(source.to_world(indices))
        return bool(((places < -0.99) | (places > np.array((*target.shape, 1)[:3]) - 0.01)).any())

    corners = np.array(list(product(*zip(field.box.low, np.subtract(field.box.high, 1), strict=True))))
    return beyond(corners) and beyond(np.argwhere(field.values) + field.box.low)


def placed(field: Field, source: Grid, target: Grid) -> Field | None:
    """What ``target`` sees of a field of ``source``: each voxel takes the value that lies at its centre."""
    low, shape = (*field.box.low, 0)[:3], (*field.box.shape, 1)[:3]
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
        field.values.reshape(shape), back[:3, :3], offset, box.shape, order=0, mode="grid-constant"
    )
    return Field.around(values.reshape(box.shape[: target.ndim]), box.low[: target.ndim])
