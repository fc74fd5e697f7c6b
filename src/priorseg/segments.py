"""The type of labels and of results: named structures, which may overlap, and may have no grid."""

from __future__ import annotations

import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import count
from typing import NamedTuple

import numpy as np

from priorseg.errors import InputError, NeedsChoice
from priorseg.image.box import Box, move
from priorseg.image.coding import Coding
from priorseg.image.field import Field
from priorseg.image.grid import Grid
from priorseg.image.image import Image
from priorseg.image.labels import as_labels
from priorseg.image.orient import array_on
from priorseg.image.place import is_clipped, placed

_MOST_LABELS = 2048
_NAMELESS = re.compile(r"label \d+")


class Segment(NamedTuple):
    """One structure. ``name`` may be empty. ``draw`` gives its voxels on a grid, or None if it has none.

    ``has_contours`` says of a structure without voxels of its own that something was drawn for it.
    """

    value: int
    name: str
    draw: Callable[[Grid], Field | None]
    coding: Coding | None = None
    has_contours: bool = False

    @classmethod
    def of(cls, value: int, field: Field | None, grid: Grid) -> Segment:
        """A nameless structure with these voxels of ``grid``."""
        return cls(value, "", partial(moved, field, grid, name=shown(value, None)))

    def __str__(self) -> str:
        return shown(self.value, self.name)


@dataclass(frozen=True)
class Segments:
    """The structures of a file or a result, and their own grid if they have one.

    ``selective`` is True for a list of what someone chose to contour, which says nothing of other structures.
    ``exact`` ones belong only on a grid of the very same voxels.
    """

    items: tuple[Segment, ...]
    grid: Grid | None
    selective: bool = False
    exact: bool = False

    @classmethod
    def of(cls, image: Image, exact: bool = True, values: Iterable[int] | None = None) -> Segments:
        """The labels of a label map. With its ``values`` given, no voxel is read until one is drawn."""
        labels = as_labels(image.array, "label image")
        used: Field | None = Field(Box.whole(labels.shape), labels)
        if values is None:
            used = Field.around(labels)
            flat = used.values.ravel("K") if used else np.empty(0, int)
            values = {*np.unique(flat[flat > 0]).tolist(), *image.names} - {0}
        names = {value: given(image.names.get(value)) for value in sorted(values)}
        if len(names) > _MOST_LABELS:
            raise InputError(
                f"It has {len(names)} values, and a mask may have {_MOST_LABELS}. Check that it is no scan."
            )
        items = (
            Segment(
                value,
                name,
                partial(_label_drawn, used, image.grid, value, shown(value, name)),
                image.codings.get(value),
            )
            for value, name in names.items()
        )
        segments = cls(tuple(items), image.grid, image.selective, exact)
        vars(segments)["mask"] = image  # it need not be painted again
        return segments

    @classmethod
    def listed(cls, items: Iterable[Segment], grid: Grid | None) -> Segments:
        """Segments under values of their own: one that is taken, or 0, gives way to the lowest free one."""
        items = list(items)
        taken, seen = {each.value for each in items}, {0}
        free = (value for value in count(1) if value not in taken)
        for number, each in enumerate(items):
            items[number] = each._replace(value=next(free)) if each.value in seen else each
            seen.add(each.value)
        return cls(tuple(items), grid, selective=True)

    @cached_property
    def mask(self) -> Image:
        """One label map on their own grid."""
        return self.flattened(allow_overlap=True)

    def check_on(self, grid: Grid, name: str) -> None:
        if self.exact and self.grid:
            array_on(grid, Image(np.broadcast_to(False, self.grid.shape), grid=self.grid), name)

    def flattened(
        self, grid: Grid | None = None, allow_overlap: bool = False, each_one: bool = False
    ) -> Image:
        """One label map. Segments that share a value become one structure.

        A structure that has no voxel on this grid is a warning, or an error if ``each_one`` is wanted.
        """
        grid = grid or self.grid
        if grid is None:
            raise InputError("It holds contours and no voxels. Name the scan that they outline.", "reference")
        self.check_on(grid, "label image")
        top = max((each.value for each in self.items), default=0)
        labels = np.zeros(grid.shape, np.min_scalar_type(top), "F")
        drawn = [(each, field) for each in self.items if (field := each.draw(grid))]
        self._report_lost({each.value for each, _ in drawn}, grid, each_one)
        shared: Counter[tuple[int, int]] = Counter()
        sizes: Counter[int] = Counter()
        for each, field in drawn:
            sizes[each.value] += int(np.count_nonzero(field.values))
        for each, field in drawn:
            under = paint(labels, field, each.value, sizes)
            for value, voxels in zip(*np.unique(under[under > 0], return_counts=True), strict=True):
                shared[int(value), each.value] += int(voxels) * (value != each.value)
        names = {each.value: each.name for each in self.items if each.name}
        if +shared and not allow_overlap:
            pairs = "; ".join(
                f"{shown(one, names.get(one))} and {shown(other, names.get(other))} share {voxels} voxels"
                for (one, other), voxels in (+shared).most_common(4)
            )
            raise NeedsChoice(
                f"Its structures overlap: {pairs}. It holds {', '.join(map(str, self.items))}. Choose among "
                "the labels, or allow the overlap, which gives shared voxels to the smaller structure.",
                f"Structures overlap: {pairs}. Give shared voxels to the smaller one?",
                "allow_overlap",
            )
        codings = {
            each.value: each.coding
            for each in self.items
            if each.coding
            and all(other.coding == each.coding for other in self.items if other.value == each.value)
        }
        return Image(labels, grid=grid, names=names, selective=self.selective, codings=codings)

    def _report_lost(self, kept: set[int], grid: Grid, each_one: bool) -> None:
        absent = (each for each in self.items if each.value not in kept)
        lost = ", ".join(
            str(each) for each in absent if each.has_contours or (self.grid and each.draw(self.grid))
        )
        if not lost:
            return
        cause = (
            f"lies outside the scan or between its voxels: the scan has {grid}, and the mask {self.grid}"
            if self.grid
            else "is a point or an open line, or encloses no voxel's centre"
        )
        if each_one or not kept:
            raise InputError(f"{lost} {cause}. Check the choice of scan and structures.")
        warnings.warn(f"{lost} {cause}. It has no voxels in the mask.", stacklevel=3)


def shown(value: int, name: str | None) -> str:
    """What to call a label, with or without a name."""
    return name or f"label {value}"


def given(name: str | None) -> str:
    """The name, or "" if it is only what ``shown`` calls a label without one."""
    return "" if not name or _NAMELESS.fullmatch(name) else name


def paint(labels: np.ndarray, field: Field, value: int, sizes: Mapping[int, float]) -> np.ndarray:
    """Give the voxels of ``field`` this value, and return those that they had.

    The smaller structure keeps a shared voxel, as a lesion does in its organ.
    """
    block = labels[field.box.slices]
    under, smaller = block[field.values], [other for other in sizes if sizes[other] < sizes[value]]
    block[field.values] = np.where(np.isin(under, smaller), under, value) if under.any() else value
    return under


def _label_drawn(used: Field | None, source: Grid, value: int, name: str, target: Grid) -> Field | None:
    return moved(used and Field.around(used.values == value, used.box.low), source, target, name)


def warn_of_clipping(name: str) -> None:
    warnings.warn(f"Part of {name} lies outside the scan, and is left out.", stacklevel=3)


def moved(field: Field | None, source: Grid, target: Grid, name: str) -> Field | None:
    """A field of ``source`` on ``target``. A grid with no position is taken to lie on the other."""
    if field is None or source is target or source.coincides(target):
        return field
    if source.placed and target.placed:
        seen = placed(field, source, target)
        if seen and is_clipped(field, source, target):
            warn_of_clipping(name)
        return seen
    whole = move(field.values, field.box, Box.whole(source.shape))
    return Field.around(array_on(target, Image(whole, grid=source), "mask"))


def structures_of(image: Image) -> Iterator[tuple[int, str, Field | None]]:
    """Each label of a mask that is to be written: its value, what to call it, and its voxels."""
    for each in Segments.of(image).items:
        yield each.value, str(each), each.draw(image.grid)
