"""Structures as files hold them: each on its own, perhaps overlapping, perhaps with no grid."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np

from priorseg.errors import InputError, NeedsChoice
from priorseg.image.box import Box, move
from priorseg.image.coding import Coding
from priorseg.image.grid import Grid
from priorseg.image.image import Image
from priorseg.image.labels import as_labels
from priorseg.image.orient import array_on
from priorseg.image.place import Patch, is_clipped, placed
from priorseg.io.names import given, shown

_MOST_LABELS = 2048


class Segment(NamedTuple):
    """One structure. ``name`` may be empty. ``draw`` gives its voxels on a grid, or None if it has none.

    ``has_contours`` says of a structure without voxels of its own that something was drawn for it.
    """

    value: int
    name: str
    draw: Callable[[Grid], Patch | None]
    coding: Coding | None = None
    has_contours: bool = False

    def __str__(self) -> str:
        return shown(self.value, self.name)


@dataclass(frozen=True)
class Segments:
    """The structures of a file, and its own grid if it has one.

    ``selective`` is True for a list of what someone chose to contour, which says nothing of other structures.
    ``exact`` ones belong only on a grid of the very same voxels.
    """

    items: tuple[Segment, ...]
    grid: Grid | None
    selective: bool = False
    exact: bool = False

    @classmethod
    def of(cls, image: Image, exact: bool = True) -> Segments:
        """The labels of a label map."""
        labels = as_labels(image.array, "label image")
        used = Patch.around(labels)
        flat = used.values.ravel("K") if used else np.empty(0, int)

        def draw(value: int, grid: Grid) -> Patch | None:
            patch = Patch.around(used.values == value, used.box.low) if used else None
            return moved(patch, image.grid, grid, shown(value, image.names.get(value)))

        values = sorted({*np.unique(flat[flat > 0]).tolist(), *image.names} - {0})
        if len(values) > _MOST_LABELS:
            raise InputError(
                f"It has {len(values)} values, and a mask may have {_MOST_LABELS}. Check that it is no scan."
            )
        items = (
            Segment(value, given(image.names.get(value)), partial(draw, value), image.codings.get(value))
            for value in values
        )
        return cls(tuple(items), image.grid, image.selective, exact)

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
        drawn = [(each, patch) for each in self.items if (patch := each.draw(grid))]
        self._report_lost({each.value for each, _ in drawn}, grid, each_one)
        shared: Counter[tuple[int, int]] = Counter()
        for each, (box, mask) in sorted(drawn, key=lambda pair: -np.count_nonzero(pair[1].values)):
            under = labels[box.slices][mask]
            for value, voxels in zip(*np.unique(under[under > 0], return_counts=True), strict=True):
                shared[int(value), each.value] += int(voxels) * (value != each.value)
            labels[box.slices][mask] = each.value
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


def warn_of_clipping(name: str) -> None:
    warnings.warn(f"Part of {name} lies outside the scan, and is left out.", stacklevel=3)


def moved(patch: Patch | None, source: Grid, target: Grid, name: str) -> Patch | None:
    """A patch of ``source`` on ``target``. A grid with no position is taken to lie on the other."""
    if patch is None or source is target or source.coincides(target):
        return patch
    if source.placed and target.placed:
        seen = placed(patch, source, target)
        if seen and is_clipped(patch, source, target):
            warn_of_clipping(name)
        return seen
    whole = move(patch.values, patch.box, Box.whole(source.shape))
    return Patch.around(array_on(target, Image(whole, grid=source), "mask"))


def structures_of(image: Image) -> Iterator[tuple[int, str, Patch | None]]:
    """Each label of a mask that is to be written: its value, what to call it, and its voxels."""
    for each in Segments.of(image).items:
        yield each.value, str(each), each.draw(image.grid)
