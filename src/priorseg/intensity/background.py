"""The constant background around a scan: zeros after skull stripping, or padding."""

import numpy as np

_CONSTANT_SHARE = 0.7  # of the array's edges


def foreground(array: np.ndarray) -> np.ndarray:
    """The finite voxels, less those with the one value that lines the array's edges, if there is one."""
    values, counts = np.unique(edges(array), return_counts=True)
    kept = np.isfinite(array) if array.dtype.kind == "f" else np.ones_like(array, bool)
    if counts.max() >= _CONSTANT_SHARE * counts.sum():
        kept &= array != values[counts.argmax()]
    return np.asarray(kept)


def edges(array: np.ndarray) -> np.ndarray:
    """The voxels on the lines that join the array's corners. Its faces may well cut the body."""
    ends = [0, -1]
    lines = (np.moveaxis(array, axis, -1)[np.ix_(*[ends] * (array.ndim - 1))] for axis in range(array.ndim))
    return np.concatenate([line.ravel() for line in lines])
