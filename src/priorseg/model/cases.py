"""Training cases, which are read when they are needed and not kept."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from priorseg.errors import InputError
from priorseg.image.image import Image, as_image
from priorseg.image.labels import as_labels
from priorseg.image.orient import array_on
from priorseg.io.files import read

Source = Image | ArrayLike | str | PathLike[str]


@dataclass(frozen=True)
class Case:
    """A scan and its labels. ``name`` is for messages only; scans of one ``subject`` share a fold."""

    name: str
    subject: str
    scan: Source | Sequence[Source]
    labels: Source
    spacing: ArrayLike | None = None

    @classmethod
    def of(cls, pair: Any, number: int) -> Case:
        if isinstance(pair, Case):
            return pair
        if not isinstance(pair, Sequence) or isinstance(pair, str) or len(pair) != 2:
            raise InputError(
                f"Expected each training case to be a pair (scan, labels), and case {number} is not."
            )
        name = Path(pair[1]).name if isinstance(pair[1], str | PathLike) else f"case {number}"
        return cls(name, str(number), *pair)

    def load(self) -> tuple[list[Image], Image]:
        """The channels, and the labels as whole numbers on the first channel's grid."""
        images = channels(self.scan, self.spacing)
        labels = array_on(images[0].grid, _opened(self.labels, self.spacing), "label image")
        return images, images[0].with_array(as_labels(labels, "label image"))


def channels(scan: Any, spacing: ArrayLike | None = None) -> list[Image]:
    """A scan's channels: a list of images, arrays or paths is several, and anything else is one."""
    several = isinstance(scan, list | tuple) and len(scan) > 0 and not isinstance(scan[0], list | tuple)
    return [_opened(source, spacing) for source in (scan if several else [scan])]


def names_of(labels: Mapping[int, str] | Iterable[int] | None) -> dict[int, str] | None:
    """The wanted labels with their names."""
    if labels is None:
        return None
    names = dict(labels) if isinstance(labels, Mapping) else {label: f"label {label}" for label in labels}
    if not names or not all(
        isinstance(label, Real) and float(label) % 1 == 0 < float(label) for label in names
    ):
        raise InputError(f"Expected labels to be whole numbers above 0, got {list(names)}.")
    return {int(label): str(name) for label, name in names.items()}


def _opened(source: Any, spacing: ArrayLike | None) -> Image:
    return read(source, spacing=spacing) if isinstance(source, str | PathLike) else as_image(source)
