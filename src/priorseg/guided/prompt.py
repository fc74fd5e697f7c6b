"""What the user pointed at, checked and split into one prompt an object."""

from __future__ import annotations

from collections.abc import Sized
from dataclasses import dataclass, replace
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

_OBJECT, _BACKGROUND = 1, 2
_COUNTING = "Indices count (column, row, slice) from 0."


@dataclass(frozen=True)
class Prompt:
    """The hints about one object. Marks are voxel indices, one voxel a row.

    ``seeds`` are the clicks and strokes on the object, ``avoid`` those on the background, and ``rough``
    the pieces of a rough mask.
    """

    ndim: int
    box: Box | None
    seeds: tuple[np.ndarray, ...]
    avoid: tuple[np.ndarray, ...]
    rough: tuple[np.ndarray, ...]

    @cached_property
    def inside(self) -> np.ndarray:
        return self.marks(self.seeds)

    @cached_property
    def outside(self) -> np.ndarray:
        return self.marks(self.avoid)

    def marks(self, groups: tuple[np.ndarray, ...]) -> np.ndarray:
        """Several groups of marks as one."""
        return np.concatenate([np.empty((0, self.ndim), int), *groups])

    def within(self, block: Box) -> Prompt:
        """The prompt as seen from ``block``, without the axes along which the block is one voxel long."""
        axes = np.array(block.shape) > 1
        groups = (
            tuple(local[:, axes] for marks in group if len(local := block.local(marks)))
            for group in (self.seeds, self.avoid, self.rough)
        )
        box = self.box and Box.between(*(np.subtract(corner, block.low)[axes] for corner in self.box))
        return Prompt(int(axes.sum()), box, *groups)


def parse(
    grid: Grid,
    box: ArrayLike | None,
    points: ArrayLike | None,
    exclude: ArrayLike | None,
    init: Image | ArrayLike | None,
    scribbles: Image | ArrayLike | None,
    needed: bool = True,
) -> list[Prompt]:
    """One prompt a box, or a single one if there is no box. Unless ``needed``, it may be blank."""
    boxes = [] if box is None else parse_boxes(box, grid)
    seeds = tuple(parse_points(points, grid, "point")[:, None])
    avoid = tuple(parse_points(exclude, grid, "point to exclude")[:, None])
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
    if needed and not (boxes or seeds or rough):
        raise InputError(
            "Nothing marks the object. Give a box, a point, a starting mask, or scribbles with label 1."
        )
    prompt = Prompt(grid.ndim, None, seeds, avoid, rough)
    both = np.isin(*(np.ravel_multi_index(marks.T, grid.shape) for marks in (prompt.inside, prompt.outside)))
    for voxel in prompt.inside[both]:
        raise InputError(f"Voxel {voxel.tolist()} is marked both in and out. Remove one of the marks.")
    for seed in seeds if boxes else ():
        if not any(each.holds(seed).any() for each in boxes):
            raise InputError(f"The mark at {seed[0].tolist()} lies in no box. Move it, or widen a box.")
    shares = zip(boxes, _shared_out(seeds, boxes, grid), _shared_out(rough, boxes, grid), strict=True)
    return [replace(prompt, box=box, seeds=own, rough=pieces) for box, own, pieces in shares] or [prompt]


def _shared_out(groups: tuple[np.ndarray, ...], boxes: list[Box], grid: Grid) -> list[tuple[np.ndarray, ...]]:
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


def parse_points(given: ArrayLike | None, grid: Grid, name: str) -> np.ndarray:
    if given is None or (isinstance(given, Sized) and not len(given)):
        return np.empty((0, grid.ndim), int)
    points = _numbers(given, (grid.ndim,), f"each {name} to be made")
    for point in points[~Box.whole(grid.shape).holds(points)]:
        raise InputError(
            f"The {name} {point.tolist()} is outside the image of {by(grid.shape)} voxels. {_COUNTING}"
        )
    return points


def parse_boxes(given: ArrayLike, grid: Grid) -> list[Box]:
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
        if sum(length > 1 for length in boxes[-1].shape) < 2:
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
