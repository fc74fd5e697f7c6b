"""Colour pixels and palettes, as intensities or as labels."""

import numpy as np

from priorseg.errors import InputError
from priorseg.image.colours import grey

_MOST_COLOURS = 64

Named = tuple[np.ndarray, dict[int, str]]


def from_colours(pixels: np.ndarray, as_labels: bool) -> Named:
    """Pixels whose last axis is RGB or RGBA: a mask's labels and their names, or a scan's brightness."""
    return _coloured_labels(pixels) if as_labels else (grey(pixels), {})


def from_palette(indices: np.ndarray, palette: np.ndarray, as_labels: bool) -> Named:
    """A picture with a palette of 8-bit RGBA rows. A few colours make it a mask, asked for or not."""
    used = np.flatnonzero(np.bincount(indices.ravel()))
    colours = palette[used, :3]
    is_grey = (colours == colours[:, :1]).all()
    if not as_labels and (is_grey or len(used) > _MOST_COLOURS):
        return grey(palette)[indices], {}
    shades = colours[:, 0].astype(int)
    blank = (palette[:, 3] == 0) | ~palette[:, :3].any(axis=1)
    # Programs that only pack a picture list its colours in any order, so their indices are no labels.
    if is_grey and len(set(shades)) == len(used):
        by_index = blank[0] and shades[-1] == 255 and (np.diff(shades) > 0).all()
    else:
        by_index = blank[0] or not (blank[used].any() or (used[0] == 0 and rim(indices).all()))
    return (indices, {}) if by_index else _coloured_labels(palette[indices])


def rim(pixels: np.ndarray) -> np.ndarray:
    """The pixels along the edges of a picture or of each page, which are mostly background in a mask."""
    return np.concatenate([pixels[..., [0, -1], :].ravel(), pixels[..., [0, -1]].ravel()])


def _coloured_labels(pixels: np.ndarray) -> Named:
    """A mask's colours as labels, red before green before blue, named like "#ff0000".

    Black and transparent pixels are background, or else the commonest colour at the edges. Greys keep their
    values, and black ink on a transparent layer is 1.
    """
    bands = pixels[..., :3]
    if pixels.shape[-1] == 4 and not (opaque := pixels[..., 3:] > 0).all():
        bands = bands * opaque
        if not bands.any():
            return opaque[..., 0].astype(np.uint8), {}
    if (bands == bands[..., :1]).all():
        return bands[..., 0], {}
    if bands.itemsize == 2 and not (bands % 257).any():
        bands = (bands // 257).astype(np.uint8)
    bits = 8 * bands.itemsize
    codes, places = np.unique(bands @ (1 << bits * np.arange(2, -1, -1)), return_inverse=True)
    if len(codes) > _MOST_COLOURS:
        raise InputError(f"It has {len(codes)} colours, too many for a mask. Save it without smoothing.")
    places = places.reshape(bands.shape[:-1])
    background = np.bincount(rim(places)).argmax() if codes[0] else 0
    kept = np.delete(np.arange(len(codes)), background)[::-1]
    values = np.zeros(len(codes), np.uint8)
    values[kept] = np.arange(1, len(codes))
    return values[places], {int(values[n]): f"#{codes[n]:0{bits * 3 // 4}x}" for n in kept}
