"""Matching the structures of two masks, by name or by value, and scoring each."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from priorseg.errors import InputError
from priorseg.image.box import Box, move
from priorseg.image.grid import Grid
from priorseg.image.place import Patch
from priorseg.io.choices import Choice, Wanted, every_structure, parse_choices
from priorseg.io.options import Options
from priorseg.io.segments import Segment, Segments
from priorseg.io.sources import Source, segments_of
from priorseg.metrics import Score, score

_ROOM = 4096  # voxels around a grid that may have been cropped to its structures


def evaluate(prediction: Source, truth: Source, labels: Wanted | None = None) -> dict[int, Score]:
    """Score each structure that either mask holds, or those of ``labels``, under its value in the truth.

    Structures are matched by name where both masks name them, and otherwise by value. A black-and-white
    mask (0 and 255) matches a mask of 0 and 1.
    """
    sides = segments_of(prediction, Options()), segments_of(truth, Options())
    scores = compare(*sides, None if labels is None else parse_choices(labels))
    return {choice.value: each for choice, each in scores.items() if each}


def compare(
    prediction: Segments, truth: Segments, choices: Sequence[Choice] | None, grid: Grid | None = None
) -> dict[Choice, Score | None]:
    """Each structure's score, or None where the truth is a list of contours that leaves it out.

    Structures are drawn one at a time, so they may overlap.
    """
    grid = grid or _common_grid(prediction, truth)
    prediction.check_on(grid, "prediction")
    truth.check_on(grid, "truth")
    prediction, truth = introduced(prediction, truth, choices), introduced(truth, prediction, choices)
    scores: dict[Choice, Score | None] = {}
    for choice in choices or every_structure([truth.items, prediction.items]):
        found, wanted = (_drawn(choice.among(side.items), grid) for side in (prediction, truth))
        if found and not wanted and truth.selective:
            scores[choice] = None
        elif found or wanted:
            box = reduce(Box.joined, [patch.box for patch in found + wanted])
            scores[choice] = score(_united(found, box), _united(wanted, box), grid)
    return scores


def _common_grid(prediction: Segments, truth: Segments) -> Grid:
    """That of the side that knows most about its geometry."""
    sides = [(side.grid, not side.exact) for side in (truth, prediction) if side.grid]
    if not sides:
        raise InputError("Contours alone have no voxels to count. Name their scan.", "reference")
    grid, cropped = max(sides, key=lambda side: (not side[1], *_knowledge(side[0])))
    if not (cropped and grid.placed):
        return grid
    affine = grid.affine.copy()
    affine[:3, 3] = grid.to_world([-_ROOM] * grid.ndim)
    return grid.derived(tuple(length + 2 * _ROOM for length in grid.shape), affine)


def _knowledge(grid: Grid) -> tuple[bool, ...]:
    # The 1 mm of a bare array is a default, and yields even to a file that has no spacing.
    is_bare = grid.calibrated and not grid.placed and set(grid.spacing) == {1.0}
    return not is_bare, grid.calibrated, grid.placed


def introduced(side: Segments, other: Segments, choices: Sequence[Choice] | None) -> Segments:
    """A lone nameless structure is taken for the only one that is asked for, or that the other side has."""
    if len(side.items) != 1 or (own := side.items[0]).name:
        return side
    if choices:
        nameless = len(choices) == 1 and not choices[0].numbers
        own = own._replace(name=min(choices[0].spellings)) if nameless else own
    elif len(other.items) == 1:
        only = other.items[0]
        if only.name or (own.value, only.value) == (255, 1):
            own = own._replace(value=only.value)
    return replace(side, items=(own,))


def _drawn(segments: Sequence[Segment], grid: Grid) -> list[Patch]:
    return [patch for each in segments if (patch := each.draw(grid))]


def _united(patches: Sequence[Patch], box: Box) -> np.ndarray:
    return reduce(
        np.logical_or, (move(each.values, each.box, box) for each in patches), np.zeros(box.shape, bool)
    )
