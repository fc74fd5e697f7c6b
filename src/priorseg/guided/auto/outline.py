"""The engine behind ``segment`` and ``correct``: start from a box or a mask, then obey each mark in turn."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np
from scipy import ndimage

from priorseg.guided.auto.boxed import in_box
from priorseg.guided.auto.refinement import with_class_prior
from priorseg.guided.auto.search import candidates, likeliest
from priorseg.guided.auto.settle import settle
from priorseg.guided.auto.windows import CERTAIN, Estimate, Windows
from priorseg.image.box import Box, move
from priorseg.image.distance import depth, distance_to
from priorseg.image.field import Field, cells
from priorseg.image.filters import blur
from priorseg.image.labels import main_pieces
from priorseg.intensity.histogram import cleaned, quantiles
from priorseg.levelset.solver import Stop
from priorseg.progress import Progress, Step
from priorseg.prompts import Prompt

_COVERED = 0.8  # a stroke or a rough piece that is met to this share needs no work of its own
_SPECK = 0.02  # pieces of a rough mask below this share of the largest are stray voxels
_NEAR = 1.0  # a mark this many extents from a piece may belong to it
_SURE_LOGIT = 1.0  # a weaker difference is the two outlines' rounding, and joins no changes
_LEAST_ROOM = 0.45  # beside a mark in a piece, as a share of its depth; with less, the mark is in the middle
_ALIKE = 2.0  # distances from the median to a quartile
_HEART_SIDE = {2: 64, 3: 32}
_RIM = 5  # the width of the filter that widens a change, in voxels of its window


def outline_auto(
    array: np.ndarray,
    spacing: np.ndarray,
    prompt: Prompt,
    start: list[Field],
    iterations: int,
    progress: Progress,
) -> tuple[Field, Stop]:
    """The mask on the scan's own voxels, from the pieces ``start``, and why its contour stopped."""
    editor = _Editor(array, spacing, prompt, iterations, start)
    if prompt.box:
        progress(Step("outlining", 0.0))
        windows = editor.windows(prompt.inside)
        editor.add(with_class_prior(windows, in_box(windows, prompt.box)))
    rough = (
        [] if prompt.box else [each for each in prompt.rough if len(each) >= _SPECK * len(prompt.rough[0])]
    )
    jobs = [
        *((editor.refine, piece) for piece in rough),
        *((editor.include, stroke) for stroke in prompt.seeds),
        *((editor.exclude, stroke) for stroke in prompt.avoid),
    ]
    for number, (obey, voxels) in enumerate(jobs):
        progress(Step("outlining", number / len(jobs)))
        obey(voxels)
    return editor.mask(), editor.stop


def pieces_of(mask: Field) -> list[Field]:
    """The connected pieces of a mask on the scan's own voxels."""
    labels, _ = ndimage.label(mask.values)
    return [
        Field(
            Box.between(*np.transpose([(each.start, each.stop) for each in block])).shifted(mask.box.low),
            labels[block] == label,
        )
        for label, block in enumerate(ndimage.find_objects(labels), 1)
    ]


@dataclass
class _Editor:
    """A mask in the making. It is kept as ``pieces``, so that a mark costs no more than what lies near it."""

    array: np.ndarray
    spacing: np.ndarray
    prompt: Prompt
    iterations: int
    pieces: list[Field] = field(default_factory=list)
    stop: Stop = Stop.CONVERGED

    @property
    def limits(self) -> Box:
        return self.prompt.box or Box.whole(self.array.shape)

    def windows(self, inside: np.ndarray) -> Windows:
        return Windows(self.array, self.spacing, inside, self.prompt.outside, self.limits)

    def mask(self) -> Field:
        """All the pieces, with every marked voxel on the side of its mark."""
        corner = Box.whole((1,) * self.array.ndim)
        nothing = Field(corner, np.zeros(corner.shape, bool))
        mask = _union([*self.pieces, *map(Field.of_voxels, self.prompt.seeds)] or [nothing])
        mask.values[tuple(mask.box.local(self.prompt.outside).T)] = False
        return mask

    def add(self, estimate: Estimate) -> None:
        if estimate.voxels:
            box = self._block(estimate)
            self._keep(Field(box, self._settled(estimate, box, np.zeros(box.shape, np.float32))))

    def refine(self, rough: np.ndarray) -> None:
        """Outline the object at a piece of a rough mask, which may be much too small or too large."""
        if _held(self.pieces, rough).mean() >= _COVERED:
            return
        given = Field.of_voxels(rough)
        box, (heart, _) = given.box, self._heart(given, rough[:0])
        seeds = self.prompt.inside[_held([given], self.prompt.inside)]
        windows = self.windows(seeds if len(seeds) else heart)
        mended = windows.predict(windows.around(*np.array(box)), given).marked_pieces(windows.inside)
        estimates = [windows.again(mended), *candidates(windows, float((self.spacing * box.shape).max()))]
        self.add(windows.follow(likeliest(windows, estimates, heart, rough=given), passes=1))

    def include(self, stroke: np.ndarray) -> None:
        held = _held(self.pieces, stroke)
        if held.mean() >= _COVERED:
            return
        if near := [each for each in self.pieces if self._near(each, stroke)]:
            self._mend(near, stroke[~held], adding=True)
        else:
            # Marks on the background mend the object afterwards. Seen now, they would split it.
            windows = replace(self.windows(stroke), outside=stroke[:0])
            found = windows.follow(likeliest(windows, candidates(windows), stroke), passes=1)
            self.add(with_class_prior(windows, found))

    def exclude(self, stroke: np.ndarray) -> None:
        if touched := [each for each in self.pieces if _held([each], stroke).any()]:
            self._mend(touched, stroke[_held(touched, stroke)], adding=False)

    def _near(self, piece: Field, stroke: np.ndarray) -> bool:
        reach_mm = _NEAR * (self.spacing * piece.box.shape).max()
        return bool(piece.box.grown(reach_mm / self.spacing).holds(stroke).any())

    def _mend(self, pieces: list[Field], mark: np.ndarray, adding: bool) -> None:
        """Estimate the object anew, and take over the one change that ``mark`` speaks for."""
        before, inside = _union(pieces), self.prompt.inside
        inside = np.vstack([inside[_held(pieces, inside)], mark[: len(mark) * adding]])
        self.pieces = [each for each in self.pieces if each not in pieces]
        if not len(inside):  # it came from a box or a file, and the network needs a mark on it
            inside, room = self._heart(before, self.prompt.outside)
            if room < _LEAST_ROOM and self._is_alike(before, mark):
                return
        windows = self.windows(inside)
        mended = windows.predict(windows.around(*np.array(before.box)), before)
        estimates = [windows.again(mended.marked_pieces(inside)), *candidates(windows)]
        after = windows.follow(likeliest(windows, estimates, mark, before), passes=0)
        self._keep(self._changed(before, after, mark, adding))

    def _heart(self, piece: Field, outside: np.ndarray) -> tuple[np.ndarray, float]:
        """The voxel that is deep in a piece and far from ``outside``, and the share of the depth left."""
        box = piece.box
        shape = tuple(np.minimum(box.shape, _HEART_SIDE[len(box.shape)]).tolist())
        steps = np.divide(box.shape, shape)
        depths = depth(piece.on(box, shape) > 0.5, self.spacing * steps)
        room = np.minimum(depths, distance_to(cells(outside, box, shape), self.spacing * steps) / 2)
        heart = (np.array([np.unravel_index(room.argmax(), shape)]) + 0.5) * steps + box.low
        return heart.astype(int), float(room.max() / (depths.max() or 1))

    def _is_alike(self, piece: Field, mark: np.ndarray) -> bool:
        """Whether ``mark`` lies on what is usual in the piece, and so on no cavity or core."""
        values = blur(cleaned(self.array[piece.box.slices]), 1)
        lower, usual, upper = quantiles(values[piece.values], 0.25, 0.5, 0.75)
        marked = values[tuple(piece.box.local(mark).T)].mean()
        # A core widens the spread on its own side, so take that on the other.
        return bool(
            abs(marked - usual) <= _ALIKE * (upper - usual if marked < usual else usual - lower) + 0.02
        )

    def _changed(self, before: Field, after: Estimate, mark: np.ndarray, adding: bool) -> Field:
        """``before``, with the part of its difference from ``after`` that is joined to ``mark``."""
        window, shape = after.box.joined(before.box), after.values.shape
        logits, was = after.on(window, shape, -CERTAIN), before.on(window, shape)
        differs = (logits > _SURE_LOGIT) & (was < 0.1) if adding else (logits < -_SURE_LOGIT) & (was > 0.9)
        marked = cells(mark, window, shape)
        change = Field(window, ndimage.maximum_filter(main_pieces(differs | marked, marked), _RIM))
        box = self._block(change)
        old = move(before.values, before.box, box)
        pins = np.where(old, np.float32(-np.inf), np.float32(np.inf))
        pins[(change.on(box, box.shape) > 0) & (old != adding)] = 0
        whole = before.box.joined(box)
        mask = move(before.values, before.box, whole)
        mask[box.within(whole)] = self._settled(Field(window, logits), box, pins)
        return Field(whole, mask)

    def _block(self, region: Field) -> Box:
        """The scan's voxels around a region, with room for its outline to move."""
        low, high = region.bounds()
        margin = 2 * np.maximum(np.divide(region.box.shape, region.values.shape), 1)
        return (
            Box.between(np.floor(low - margin), np.ceil(high + margin))
            .clipped(region.box)
            .clipped(self.limits)
        )

    def _settled(self, logits: Field, box: Box, pins: np.ndarray) -> np.ndarray:
        contour = settle(self.array, self.spacing, logits, box, pins, self.iterations)
        if contour.stop is Stop.ITERATION_LIMIT:
            self.stop = contour.stop
        return contour.mask

    def _keep(self, piece: Field) -> None:
        if tight := Field.around(piece.values, piece.box.low):
            self.pieces.append(tight)


def _held(pieces: list[Field], marks: np.ndarray) -> np.ndarray:
    """For each marked voxel, whether it lies in one of the pieces."""
    held = np.zeros(len(marks), bool)
    for piece in pieces:
        held[piece.box.holds(marks)] |= piece.values[tuple(piece.box.local(marks).T)]
    return held


def _union(pieces: list[Field]) -> Field:
    box = reduce(Box.joined, (each.box for each in pieces))
    mask = np.zeros(box.shape, bool)
    for piece in pieces:
        mask[piece.box.within(box)] |= piece.values
    return Field(box, mask)
