"""A small picture of outlines in three planes, quick enough to make for every case of a cohort."""

import io
from collections.abc import Sequence

import numpy as np
import PIL.Image

from priorseg.image.colours import rgb
from priorseg.image.image import Image
from priorseg.image.labels import outline
from priorseg.report.planes import Plane, grey_limits, planes

_PANEL = 256  # pixels


def strip(scan: Image, mask: Image, labels: Sequence[int], truth: Image | None = None) -> bytes:
    """WebP, with ``labels`` in the order of their colours, and any ``truth`` dotted in white."""
    focus = truth if truth is not None and not mask.array.any() else mask
    views = planes(scan, mask, focus)
    references = planes(scan, truth, focus) if truth is not None else [None] * len(views)
    limits, pixels_per_mm = grey_limits(views), _PANEL / max(max(view.size_mm) for view in views)
    picture = PIL.Image.new("RGB", (_PANEL * len(views), _PANEL))
    for number, (view, reference) in enumerate(zip(views, references, strict=True)):
        width, height = (max(round(mm * pixels_per_mm), 1) for mm in view.size_mm)
        panel = PIL.Image.fromarray(_panel(view, reference, (width, height), limits, labels))
        picture.paste(panel, (number * _PANEL + (_PANEL - width) // 2, (_PANEL - height) // 2))
    picture.save(file := io.BytesIO(), "WEBP", quality=75, method=2)
    return file.getvalue()


def _panel(
    view: Plane,
    reference: Plane | None,
    size: tuple[int, int],
    limits: tuple[float, float],
    labels: Sequence[int],
) -> np.ndarray:
    def resized(array: np.ndarray) -> np.ndarray:
        return np.asarray(
            PIL.Image.fromarray(array.astype(np.float32)).resize(size, PIL.Image.Resampling.BILINEAR)
        )

    grey = np.interp(np.nan_to_num(view.values.astype(np.float32), nan=limits[0]), limits, (0, 255))
    pixels = np.repeat(resized(grey).astype(np.uint8)[..., None], 3, axis=2)
    for number, label in enumerate(labels):
        pixels[outline(inner := resized(view.labels == label) > 0.4) | outline(inner & ~outline(inner))] = (
            rgb(number)
        )
    if reference:
        dots = np.indices(size[::-1]).sum(axis=0) % 4 < 2
        for label in np.unique(reference.labels[reference.labels > 0]):
            pixels[outline(resized(reference.labels == label) > 0.4) & dots] = 255
    return pixels
