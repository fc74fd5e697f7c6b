"""Matching the structures of two masks, by name or by value, and scoring each."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import reduce
from typing import Any

import numpy as np

from priorseg.choices import Choice, chosen, every_structure
from priorseg.errors import InputError
from priorseg.image.box import Box, move
from priorseg.image.field import Field
from priorseg.image.grid import Grid
from priorseg.image.image import Image
from priorseg.metrics import Score, score
from priorseg.segments import Segment, Segments

_ROOM = 4096  # voxels around a grid that may have been cropped to its structures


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
            box = reduce(Box.joined, [field.box for field in found + wanted])
            scores[choice] = score(_united(found, box), _united(wanted, box), grid)
    return scores


def named_scores(
    mask: Image, truth: Segments, choices: Sequence[Choice] | None
) -> tuple[dict[int, dict[str, Any]], Image]:
    """The scores of the mask's own structures, by their values, and the reference of those structures."""
    stored = Segments.of(mask)
    own, truth = introduced(stored, truth, choices), introduced(truth, stored, choices)
    choices = [each for each in choices or every_structure([truth.items, own.items]) if each.among(own.items)]
    scores = compare(own, truth, choices, mask.grid) if choices else {}
    values = {choice: choice.among(own.items)[0].value for choice in scores}
    if len(values) == len(stored.items) == 1:
        values = dict.fromkeys(values, stored.items[0].value)
    reference = chosen(truth, choices).flattened(mask.grid, allow_overlap=True)
    return {values[choice]: asdict(score) for choice, score in scores.items() if score}, reference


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


def _drawn(segments: Sequence[Segment], grid: Grid) -> list[Field]:
    return [field for each in segments if (field := each.draw(grid))]


def _united(fields: Sequence[Field], box: Box) -> np.ndarray:
    return reduce(
        np.logical_or, (move(each.values, each.box, box) for each in fields), np.zeros(box.shape, bool)
    )
