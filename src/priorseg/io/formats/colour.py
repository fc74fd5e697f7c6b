"""Colour pixels as intensities, or as labels."""

import numpy as np

from priorseg.errors import InputError

MOST_COLOURS = 64

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # ITU-R BT.601


def grey(pixels: np.ndarray) -> np.ndarray:
    """The brightness of pixels whose last axis is RGB or RGBA. Grey stored as colour keeps its values."""
    brightness = pixels[..., :3] @ _LUMA
    return np.asarray(brightness if pixels.dtype.kind == "f" else np.rint(brightness), pixels.dtype)


def coloured_labels(pixels: np.ndarray) -> tuple[np.ndarray, dict[int, str]]:
    """A mask's 8-bit colours as labels, red before green before blue, named like "#ff0000".

    Black and transparent pixels are background, or else the commonest colour. Greys keep their values.
    """
    bands = pixels[..., :3] * (pixels[..., 3:] > 0) if pixels.shape[-1] == 4 else pixels
    if (bands == bands[..., :1]).all():
        return bands[..., 0], {}
    codes, places, counts = np.unique(
        bands @ np.array([1 << 16, 1 << 8, 1]), return_inverse=True, return_counts=True
    )
    if len(codes) > MOST_COLOURS:
        raise InputError(
            f"It has {len(codes)} colours, too many for a mask. "
            "Save it without smoothing or JPEG compression."
        )
    background = counts.argmax() if codes[0] else 0
    kept = np.delete(np.arange(len(codes)), background)[::-1]
    values = np.zeros(len(codes), np.uint8)
    values[kept] = np.arange(1, len(codes))
    return values[places].reshape(bands.shape[:-1]), {int(values[n]): f"#{codes[n]:06x}" for n in kept}
