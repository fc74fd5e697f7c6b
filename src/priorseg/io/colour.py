"""Colour pixels as intensities."""

import numpy as np

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # ITU-R BT.601


def grey(pixels: np.ndarray) -> np.ndarray:
    """The brightness of pixels whose last axis is RGB or RGBA. Grey stored as colour keeps its values."""
    brightness = pixels[..., :3] @ _LUMA
    return np.asarray(brightness if pixels.dtype.kind == "f" else np.rint(brightness), pixels.dtype)
