"""Label maps and their pieces."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
from scipy import ndimage

from priorseg.errors import InputError
from priorseg.image.box import Box


def as_labels(array: np.ndarray, name: str) -> np.ndarray:
    """``array`` as the smallest unsigned integers that hold it. ``name`` is for the message."""
    if array.dtype in (np.bool_, np.uint8):
        return array.view(np.uint8)
    low, high = array.min(), array.max()
    if low >= 0 and high < 2**32:
        whole = np.rint(array) if array.dtype.kind == "f" else array
        if whole is array or np.abs(whole - array).max() < 1e-3:
            return whole.astype(np.min_scalar_type(round(float(high))), copy=False)
    raise InputError(
        f"Expected whole numbers from 0 up in the {name}, got values from {low:g} to {high:g} that are not. "
        "If it is a scan or a probability map, pass a label image instead."
    )


def label_boxes(labels: np.ndarray, wanted: Iterable[int] | None = None) -> Iterator[tuple[int, Box]]:
    """Each label above 0 that is there, or each of ``wanted``, in rising order, with the box around it."""
    if not labels.any():
        return
    used = Box.around(labels)
    block = labels[used.slices]
    flat = block.ravel("K")
    for label in sorted(wanted) if wanted else np.unique(flat[flat > 0]).tolist():
        if (mask := block == label).any():
            yield label, Box.around(mask).shifted(used.low)


def ball_radius(volume: float, ndim: int) -> float:
    """The radius of the disc or the ball of this size."""
    return float((volume * math.gamma(ndim / 2 + 1)) ** (1 / ndim) / math.sqrt(math.pi))


def count(mask: np.ndarray) -> int:
    """The number of voxels in ``mask``."""
    return int(np.count_nonzero(mask))


def main_pieces(mask: np.ndarray, seeds: np.ndarray | None = None) -> np.ndarray:
    """The connected pieces of ``mask`` that hold a voxel of ``seeds``, or else its largest piece."""
    pieces, number = ndimage.label(mask)
    if number < 2:
        return mask
    kept = np.zeros(number + 1, bool)
    if seeds is not None:
        kept[pieces[seeds & mask]] = True
    if not kept.any():
        kept[np.bincount(pieces[mask]).argmax()] = True
    return np.asarray(kept[pieces])


def outline(mask: np.ndarray) -> np.ndarray:
    """The voxels of ``mask`` that have a face on its outside or on the array's edge."""
    return np.asarray(mask & ~ndimage.binary_erosion(mask))
