"""What the user pointed at."""

from __future__ import annotations

from collections.abc import Sequence, Sized
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from priorseg.errors import InputError
from priorseg.image.box import Box
from priorseg.image.grid import Grid, by
from priorseg.image.image import Image
from priorseg.image.labels import as_labels, count
from priorseg.image.orient import array_on
from priorseg.image.squeeze import Squeeze, long_axes

_OBJECT, _BACKGROUND = 1, 2
_COUNTING = "Indices count (column, row, slice) from 0."


@dataclass(frozen=True)
class Prompt:
    """Boxes and marks on a scan of ``ndim`` axes. Marks are voxel indices, one voxel a row.

    ``seeds`` are the strokes on the object, ``avoid`` those on the background, and ``rough`` the pieces of a
    rough mask. A click is a stroke of one voxel.
    """

    ndim: int
    boxes: tuple[Box, ...] = ()
    seeds: tuple[np.ndarray, ...] = ()
    avoid: tuple[np.ndarray, ...] = ()
    rough: tuple[np.ndarray, ...] = ()

    def __bool__(self) -> bool:
        """Whether anything marks an object."""
        return bool(self.boxes or self.seeds or self.rough)

    @property
    def box(self) -> Box | None:
        """That of a prompt for one object."""
        return self.boxes[0] if self.boxes else None

    @cached_property
    def inside(self) -> np.ndarray:
        return self.marks(self.seeds)

    @cached_property
    def outside(self) -> np.ndarray:
        return self.marks(self.avoid)

    def marks(self, groups: tuple[np.ndarray, ...]) -> np.ndarray:
        """Several groups of marks as one."""
        return np.concatenate([np.empty((0, self.ndim), int), *groups])

    def within(self, squeeze: Squeeze) -> Prompt:
        """The prompt as seen from a block."""
        groups = (
            tuple(squeeze.kept(local) for marks in group if len(local := squeeze.block.local(marks)))
            for group in (self.seeds, self.avoid, self.rough)
        )
        return Prompt(len(squeeze.axes), tuple(map(squeeze.forward, self.boxes)), *groups)

    def then(self, later: Prompt) -> Prompt:
        """What stands after both. A box starts afresh, and a stroke ends a box and strokes it crosses."""

        def spared(strokes: tuple[np.ndarray, ...], opposed: np.ndarray) -> tuple[np.ndarray, ...]:
            taken = set(map(tuple, opposed))
            return tuple(stroke for stroke in strokes if taken.isdisjoint(map(tuple, stroke)))

        seeds, avoid = spared(self.seeds, later.outside), spared(self.avoid, later.inside)
        return later if later.boxes else Prompt(self.ndim, (), seeds + later.seeds, avoid + later.avoid)

    def per_object(self, grid: Grid) -> list[Prompt]:
        """One prompt a box, or this one if there is no box."""
        for seed in self.seeds if self.boxes else ():
            if not any(each.holds(seed).any() for each in self.boxes):
                raise InputError(f"The mark at {seed[0].tolist()} lies in no box. Move it, or widen a box.")
        seeds, rough = (_shared_out(groups, self.boxes, grid) for groups in (self.seeds, self.rough))
        shares = zip(self.boxes, seeds, rough, strict=True)
        return [Prompt(self.ndim, (box,), own, self.avoid, pieces) for box, own, pieces in shares] or [self]


def parse(
    grid: Grid, box: ArrayLike | None = None, points: ArrayLike | None = None,
    exclude: ArrayLike | None = None, init: Image | None = None, scribbles: Image | None = None,
) -> Prompt:  # fmt: skip
    """The prompt that the arguments of ``segment`` state, checked."""
    boxes = () if box is None else tuple(_boxes(box, grid))
    seeds = tuple(_points(points, grid, "point")[:, None])
    avoid = tuple(_points(exclude, grid, "point to exclude")[:, None])
    if scribbles is not None:
        strokes = as_labels(array_on(grid, scribbles, "scribble image"), "scribbles")
        if strokes.max() > _BACKGROUND:
            raise InputError(
                f"Expected scribbles of 1 (object), 2 (background) and 0, got {strokes.max()}. Relabel them."
            )
        seeds += _pieces(strokes == _OBJECT)
        avoid += _pieces(strokes == _BACKGROUND)
    rough = () if init is None else _pieces(array_on(grid, init, "starting mask") > 0)
    if init is not None and not rough:
        raise InputError("The starting mask is empty. Mark part of the object in it.")
    prompt = Prompt(grid.ndim, boxes, seeds, avoid, rough)
    both = np.isin(*(np.ravel_multi_index(marks.T, grid.shape) for marks in (prompt.inside, prompt.outside)))
    for voxel in prompt.inside[both]:
        raise InputError(f"Voxel {voxel.tolist()} is marked both in and out. Remove one of the marks.")
    return prompt


def _shared_out(
    groups: tuple[np.ndarray, ...], boxes: Sequence[Box], grid: Grid
) -> list[tuple[np.ndarray, ...]]:
    """For each box, its own groups of marks, cut off at its faces.

    A group belongs to the box that holds most of it, and among equals to the one with the nearest middle.
    """

    def claim(box: Box, marks: np.ndarray) -> tuple[int, float]:
        offset = (marks.mean(axis=0) + 0.5 - np.mean(box, axis=0)) * grid.spacing
        return count(box.holds(marks)), -float(np.linalg.norm(offset))

    shares: list[list[np.ndarray]] = [[] for _ in boxes]
    for marks in groups if boxes else ():
        claims = [claim(box, marks) for box in boxes]
        owner = claims.index(max(claims))
        if len(held := marks[boxes[owner].holds(marks)]):
            shares[owner].append(held)
    return [tuple(each) for each in shares]


def _numbers(given: ArrayLike, rows: tuple[int, ...], expected: str) -> np.ndarray:
    """``given`` as a stack of arrays of shape ``rows``, rounded to whole voxels."""
    try:
        values = np.array(given, float, ndmin=len(rows) + 1)
    except (TypeError, ValueError):
        values = np.empty(0)
    if values.shape[1:] != rows or not (np.abs(values) < 2**31).all():
        raise InputError(
            f"Expected {expected} of {rows[-1]} indices for this {rows[-1]}-D image, got {given!r}."
        )
    return np.rint(values).astype(int)


def _points(given: ArrayLike | None, grid: Grid, name: str) -> np.ndarray:
    if given is None or (isinstance(given, Sized) and not len(given)):
        return np.empty((0, grid.ndim), int)
    points = _numbers(given, (grid.ndim,), f"each {name} to be made")
    for point in points[~Box.whole(grid.shape).holds(points)]:
        raise InputError(
            f"The {name} {point.tolist()} is outside the image of {by(grid.shape)} voxels. {_COUNTING}"
        )
    return points


def _boxes(given: ArrayLike, grid: Grid) -> list[Box]:
    boxes = []
    for low, high in _numbers(given, (2, grid.ndim), "each box to be two corners"):
        name = f"The box from {low.tolist()} to {high.tolist()}"
        if (high < low).any():
            raise InputError(f"{name} is reversed. Give the low corner first.")
        if (high == low).any():
            raise InputError(
                f"{name} is empty. The high corner is exclusive: one slice runs from k to k + 1."
            )
        boxes.append(Box.between(low, high).clipped(Box.whole(grid.shape)))
        if not all(boxes[-1].shape):
            raise InputError(f"{name} is outside the image of {by(grid.shape)} voxels. {_COUNTING}")
        if len(long_axes(boxes[-1].shape)) < 2:
            raise InputError(f"{name} covers only a line of voxels. Widen it.")
    return boxes


def _pieces(mask: np.ndarray) -> tuple[np.ndarray, ...]:
    """The voxels of each connected piece, largest first."""
    if not mask.any():
        return ()
    box = Box.around(mask)
    pieces, _ = ndimage.label(mask[box.slices], np.ones((3,) * mask.ndim))
    groups = ndimage.value_indices(pieces, ignore_value=0).values()
    return tuple(sorted((np.column_stack(group) + box.low for group in groups), key=len, reverse=True))
