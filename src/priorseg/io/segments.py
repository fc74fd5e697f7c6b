"""Structures as files hold them: each on its own, perhaps overlapping, perhaps with no grid."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np

from priorseg.errors import InputError, NeedsChoice
from priorseg.image.box import Box, move
from priorseg.image.grid import Grid
from priorseg.image.image import Image
from priorseg.image.labels import as_labels
from priorseg.image.orient import array_on
from priorseg.image.place import Patch, placed
from priorseg.io.names import given, shown

_MOST_LABELS = 2048


class Segment(NamedTuple):
    """One structure. ``name`` may be empty. ``draw`` gives its voxels on a grid, or None if it has none."""

    value: int
    name: str
    draw: Callable[[Grid], Patch | None]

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
            return moved(patch, image.grid, grid)

        values = sorted({*np.unique(flat[flat > 0]).tolist(), *image.names} - {0})
        if len(values) > _MOST_LABELS:
            raise InputError(
                f"It has {len(values)} values, and a mask may have {_MOST_LABELS}. Check that it is no scan."
            )
        items = (Segment(value, given(image.names.get(value)), partial(draw, value)) for value in values)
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

    def flattened(self, grid: Grid | None = None, allow_overlap: bool = False) -> Image:
        """One label map. Segments that share a value become one structure."""
        grid = grid or self.grid
        if grid is None:
            raise InputError(
                "It holds contours and no voxels. Name the scan that they outline with --reference."
            )
        self.check_on(grid, "label image")
        top = max((each.value for each in self.items), default=0)
        labels = np.zeros(grid.shape, np.min_scalar_type(top), "F")
        drawn = [(each, patch) for each in self.items if (patch := each.draw(grid))]
        if not drawn and self.grid and any(each.draw(self.grid) for each in self.items):
            raise InputError(
                f"The mask lies outside the scan: the scan has {grid}, and the mask {self.grid}. "
                "Check that the two belong together."
            )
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
                "them with --label, or pass --allow-overlap to give shared voxels to the smaller structure.",
                f"Structures overlap: {pairs}. Give shared voxels to the smaller one?",
            )
        return Image(labels, grid=grid, names=names, selective=self.selective)


def moved(patch: Patch | None, source: Grid, target: Grid) -> Patch | None:
    """A patch of ``source`` on ``target``. A grid with no position is taken to lie on the other."""
    if patch is None or source is target or source.coincides(target):
        return patch
    if source.placed and target.placed:
        return placed(patch, source, target)
    whole = move(patch.values, patch.box, Box.whole(source.shape))
    return Patch.around(array_on(target, Image(whole, grid=source), "mask"))


def structures_of(image: Image) -> Iterator[tuple[int, str, Patch | None]]:
    """Each label of a mask that is to be written: its value, what to call it, and its voxels."""
    for each in Segments.of(image).items:
        yield each.value, str(each), each.draw(image.grid)
