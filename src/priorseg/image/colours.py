"""The colours of labels, and the brightness of colours."""

import numpy as np

LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # ITU-R BT.601

# Okabe and Ito's colours, which colour-blind readers can tell apart, brightest on grey first.
_COLOURS = ("#E69F00", "#56B4E9", "#009E73", "#F0E442", "#CC79A7", "#D55E00", "#0072B2")


def colour(number: int) -> str:
    """The colour of the structure in this place of a list, counted from 0."""
    return _COLOURS[number % len(_COLOURS)]


def rgb(number: int) -> list[int]:
    return list(bytes.fromhex(colour(number)[1:]))


def grey(pixels: np.ndarray) -> np.ndarray:
    """The brightness of pixels whose last axis is RGB or RGBA. Grey stored as colour keeps its values."""
    brightness = pixels[..., :3] @ LUMA
    return np.asarray(brightness if pixels.dtype.kind == "f" else np.rint(brightness), pixels.dtype)
