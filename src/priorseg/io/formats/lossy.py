"""The flat colours that a mask had before JPEG compression rippled them."""

import numpy as np
from scipy import ndimage

from priorseg.errors import InputError
from priorseg.image.colours import LUMA

_RIPPLE = 40  # of 255: how far a pixel inside a region strays at the usual qualities
_BLOCK = 8  # JPEG's, which comes through flat if it was flat
_ROUNDING = 12  # how far a region's colour may end up from none or full
_MOST_STRAYS = 0.25  # of the pixels of structures, which may lie well off their colour
_MOST_COLOURS = 16
_BRIGHTNESS_WEIGHT = 3  # JPEG keeps edges in brightness, and halves the resolution of hue


def restored(pixels: np.ndarray) -> np.ndarray:
    """Pages of 8-bit pixels, with a last axis of bands, each pixel as the nearest colour that was drawn."""
    pages = pixels.reshape(-1, *pixels.shape[-3:])
    colours = _drawn_colours(pages)
    weights = np.eye(1) if pages.shape[-1] == 1 else np.vstack([np.eye(3), _BRIGHTNESS_WEIGHT * LUMA]).T
    nearest, ripple = np.empty(pages.shape[:-1], np.uint8), np.empty(pages.shape[:-1], np.uint8)
    for number, page in enumerate(pages):
        weighed = page @ weights.astype(np.float32)
        nearest[number] = np.argmin([np.square(weighed - each @ weights).sum(axis=-1) for each in colours], 0)
        errors = page.astype(np.int16) - colours[nearest[number]]
        ripple[number] = np.abs(errors[..., 0] if len(weights) == 1 else errors @ LUMA)
    drawn = np.count_nonzero(nearest != np.bincount(nearest.ravel()).argmax())
    if np.count_nonzero(ripple > _RIPPLE) > _MOST_STRAYS * drawn or (
        not drawn and np.ptp(pages, (0, 1, 2)).any()
    ):
        raise _blurred()
    return np.asarray(colours[nearest].astype(np.uint8).reshape(pixels.shape))


def _drawn_colours(pages: np.ndarray) -> np.ndarray:
    def spread(size: int) -> np.ndarray:
        return np.asarray(ndimage.morphological_gradient(pages, (1, size, size, 1)).max(axis=-1))

    colours: list[np.ndarray] = []
    # Flat blocks have their true colour. Two that are close cannot be told apart where they ripple.
    for colour in np.unique(pages[spread(_BLOCK) == 0], axis=0).astype(np.int16):
        if any(np.abs(colour - other).max() <= _RIPPLE for other in colours):
            raise _blurred()
        colours.append(colour)
    # A small region has no flat block, and a line has no inside at all.
    inside = pages[spread(3) <= _RIPPLE].astype(np.int16)
    while len(colours) <= _MOST_COLOURS:
        for colour in colours:
            inside = inside[np.abs(inside - colour).max(axis=-1) > 2 * _RIPPLE]
        if not len(inside):
            break
        middle = inside[np.abs(inside - np.median(inside, axis=0)).sum(axis=-1).argmin()]
        colours.append(np.median(inside[np.abs(inside - middle).max(axis=-1) <= _RIPPLE], 0).astype(np.int16))
    if not 0 < len(colours) <= _MOST_COLOURS:
        raise _blurred()
    if pages.shape[-1] == 1 and np.max(colours) + 2 * _RIPPLE < pages.max() > 255 - _ROUNDING:
        colours.append(np.array([255], np.int16))
    found = np.array(colours)
    return np.where(found <= _ROUNDING, 0, np.where(found >= 255 - _ROUNDING, 255, found))


def _blurred() -> InputError:
    return InputError(
        "JPEG compression has blurred its labels into each other. Export the mask again, as PNG."
    )
