"""Scans and masks, however they are handed over: as images, arrays, paths or entries of a folder."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from priorseg.datasets.catalogue import Entry
from priorseg.errors import InputError
from priorseg.image.image import Image, as_image
from priorseg.io.options import Options
from priorseg.segments import Segments

Source = Image | ArrayLike | str | PathLike[str] | Entry | Segments


def channels(scan: Source | Sequence[Source], options: Options | None = None) -> list[Image]:
    """A scan's channels: a list of images, arrays or paths is several, and anything else is one."""
    sources: Any = scan
    if not (isinstance(scan, list | tuple) and len(scan) > 0 and not isinstance(scan[0], list | tuple)):
        sources = [scan]
    found = [_opened(source, options or Options()) for source in sources]
    if any(isinstance(each, Segments) for each in found):
        raise InputError("Expected a scan, got a segmentation. Name the images that it outlines.")
    return [each for each in found if isinstance(each, Image)]


def segments_of(mask: Source, options: Options) -> Segments:
    found = _opened(mask, replace(options, as_labels=True, series=None))
    return Segments.of(found) if isinstance(found, Image) else found


def prompt_mask(mask: Source, scan: Image) -> Image:
    """A mask that guides the work on ``scan``. Any value above 0 counts, so it need not be a label map."""
    found = _opened(mask, Options(as_labels=True))
    return found if isinstance(found, Image) else found.flattened(scan.grid, allow_overlap=True)


def _opened(source: Any, options: Options) -> Image | Segments:
    if isinstance(source, str | PathLike):
        source = Entry.of(Path(source))
    if isinstance(source, Entry):
        return source.load(options)
    return source if isinstance(source, Segments) else as_image(source)
