"""Scans that a model should not be trusted on, made from good ones."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage

import priorseg as ps
from benchmarks.stand_ins import Pair


def _both(pair: Pair, change: Callable[[np.ndarray], np.ndarray]) -> Pair:
    scan, labels = (ps.Image(np.ascontiguousarray(change(each.array)), each.grid.affine) for each in pair)
    return scan, labels


def upside_down(pair: Pair) -> Pair:
    """The header says that the slices run the other way."""
    return _both(pair, lambda array: array[:, :, ::-1])


def back_to_front(pair: Pair) -> Pair:
    return _both(pair, lambda array: array[:, ::-1])


def mirrored(pair: Pair) -> Pair:
    return _both(pair, lambda array: array[::-1])


def pelvis(pair: Pair) -> Pair:
    """Only the slices below the liver, the kidneys and the spleen."""
    lowest = np.flatnonzero(np.isin(pair[1].array, (3, 4, 5, 7)).any(axis=(0, 1)))[0]
    return _both(pair, lambda array: array[..., : lowest - 1])


def one_kidney(pair: Pair) -> Pair:
    """The left kidney painted over with fat."""
    (scan, labels), kidney = pair, pair[1].array == 3
    gone = ndimage.binary_dilation(kidney, iterations=2) & (kidney | (labels.array == 0))
    values = scan.array.copy()
    values[gone] = np.random.default_rng(0).normal(22, 8, np.count_nonzero(gone)).clip(0)
    return scan.with_array(values), labels.with_array(labels.array * ~kidney)


def noisy(pair: Pair) -> Pair:
    """Noise of a third of the scan's range."""
    scan = pair[0].array
    spread = np.ptp(np.percentile(scan, [1, 99])) / 3
    return pair[0].with_array(
        scan + spread * np.random.default_rng(0).standard_normal(scan.shape, np.float32)
    ), pair[1]


def other_contrast(pair: Pair) -> Pair:
    """A synthetic T1-weighted look: bright fat, and dark bone and air."""
    levels = np.interp(
        np.arange(256), [0, 3, 25, 70, 110, 160, 220, 255], [0, 700, 900, 250, 420, 330, 120, 60]
    )
    return pair[0].with_array(levels.astype(np.float32)[pair[0].array]), pair[1]


SPOILERS = {
    "Upside down": upside_down,
    "Back to front": back_to_front,
    "Mirrored": mirrored,
    "Pelvis only": pelvis,
    "One kidney": one_kidney,
    "Heavy noise": noisy,
    "Another contrast": other_contrast,
}
