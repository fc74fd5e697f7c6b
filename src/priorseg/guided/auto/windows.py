"""Showing windows of a scan to the promptable network, and moving them to follow an object."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from priorseg.guided.sampling import sampled
from priorseg.image.box import Box
from priorseg.image.field import Field, cells
from priorseg.image.labels import main_pieces
from priorseg.networks.encoding import AROUND_MASK, View, denoised, window_sides
from priorseg.networks.promptable import Network, predict

CERTAIN = 8.0  # the largest logit
_LEAST_VOXELS = 5  # of the scan, across a window
_SPILLING = 0.1  # an object runs out of its window where this share of its cross-section meets a face
_REACH = 0.35  # how far the window then moves out, in extents of the object
_GROWN = 1.06
_MOST_MOVES = 4
_OVERHANG = 0.2  # of the scan: how far a window may reach beyond it
_LEAST_DICE = 0.4
_BOX_BIAS = 0.5  # a box bounds the object, so its outline needs less widening


@dataclass(frozen=True, eq=False)
class Estimate(Field):
    """The network's logits over a window, the Dice that it expects of them, and the image that it saw."""

    expected_dice: float
    image: np.ndarray

    def marked_pieces(self, marks: np.ndarray) -> Estimate:
        """Only the pieces that hold one of ``marks``, or else the largest."""
        seeds = cells(marks, self.box, self.values.shape)
        logits = np.where(seeds, self.values.clip(0.1), self.values)
        return replace(self, values=np.where(main_pieces(logits > 0, seeds), logits, -np.abs(logits)))


@dataclass(frozen=True)
class Windows:
    """One object's marks on a scan, as voxel indices. The object lies within ``limits``."""

    array: np.ndarray
    spacing: np.ndarray
    inside: np.ndarray
    outside: np.ndarray
    limits: Box

    def predict(
        self, window: Box, previous: Field | None = None, box: Box | None = None, mirrored: bool = False
    ) -> Estimate:
        """The estimate in ``window``, by the boxed network given a box. ``mirrored`` is a second opinion."""
        network = Network(self.array.ndim, boxed=box is not None)
        shape, whole = network.shape, Box.whole(self.array.shape)
        image, nothing = denoised(sampled(self.array, window, shape)), np.zeros(shape, np.float32)
        flipped, order = _pose(image, window, mirrored)
        flips = tuple(np.flatnonzero(flipped).tolist())
        # The marks are flipped before they are rounded to the window's voxels, so that rounding has no side.
        inside, outside = (
            np.flip(cells(np.where(flipped, np.add(*window) - 1 - marks, marks), window, shape), flips)
            for marks in (self.inside, self.outside)
        )
        if box:  # where it meets the scan's edge, nothing says that the object ends
            low, high = np.array(box)
            box = Box.between(
                np.where(low > 0, low, window.low), np.where(high < whole.high, high, window.high)
            )
        view = View(
            image,
            inside,
            outside,
            Field.filling(box).on(window, shape) if box else nothing,
            previous.on(window, shape) if previous else nothing,
        )
        posed = (np.flip(each, flips).transpose(order) for each in view)
        logits, dice = predict(network, View(*map(np.ascontiguousarray, posed)))
        # The threshold that gives the highest Dice is half that Dice, so a doubtful outline is drawn wider.
        logits += (_BOX_BIAS if box else 1) * math.log(2 / max(dice, _LEAST_DICE) - 1)
        logits = np.flip(logits.transpose(np.argsort(order)), flips).clip(-CERTAIN, CERTAIN)
        if window.clipped(self.limits) != window:
            logits[
                Field.filling(self.limits.grown(np.divide(window.shape, shape))).on(window, shape) == 0
            ] = -CERTAIN
        return Estimate(window, np.ascontiguousarray(logits), dice, image)

    def follow(self, estimate: Estimate, passes: int) -> Estimate:
        """Ask again in a window that fits, and on for as long as the object grows or runs out of it."""
        has_grown = False
        for done in range(passes + _MOST_MOVES):
            if done >= passes and not has_grown and self.spill(estimate).max() < _SPILLING:
                break
            before, estimate = estimate, self.again(estimate, mirrored=done % 2 == 0)
            has_grown = estimate.voxels > _GROWN * before.voxels
        return estimate

    def again(self, estimate: Estimate, mirrored: bool = True) -> Estimate:
        """A second look, in a window that fits the object."""
        if not estimate.voxels:
            return estimate
        low, high = estimate.bounds()
        below, above = (self.spill(estimate) >= _SPILLING) * (high - low) * _REACH
        window = self.around(low - below, high + above)
        previous = Field(estimate.box, estimate.values.clip(-1, 1) / 2 + 0.5)
        return self.predict(window, previous, mirrored=mirrored).marked_pieces(self.inside)

    def around(self, low: np.ndarray, high: np.ndarray) -> Box:
        """The window for an object between two corners, which also holds the marks on the object."""
        low, high = np.vstack([low, self.inside]).min(axis=0), np.vstack([high, self.inside + 1]).max(axis=0)
        return self.centred(
            (low + high) / 2, window_sides((high - low) * self.spacing, AROUND_MASK) / self.spacing
        )

    def centred(self, centre: np.ndarray, sides: np.ndarray) -> Box:
        halves = np.maximum(sides, _LEAST_VOXELS) / 2 - 1e-6
        return Box.between(np.floor(centre - halves), np.ceil(centre + halves)).clipped(self.field_of_view)

    @property
    def field_of_view(self) -> Box:
        """The scan and a margin, so that even an object that fills the scan has some around it."""
        return Box.whole(self.array.shape).grown(np.floor(np.multiply(self.array.shape, _OVERHANG)))

    def spill(self, estimate: Estimate) -> np.ndarray:
        """For the low and the high face on each axis, the share of the widest cross-section that meets it."""
        mask, (low, high) = estimate.values > 0, estimate.box
        areas = [
            np.count_nonzero(np.moveaxis(mask, axis, 0).reshape(mask.shape[axis], -1), axis=1)
            for axis in range(mask.ndim)
        ]
        shares = np.array([each[[0, -1]] / max(each.max(), 1) for each in areas]).T
        return np.asarray(shares * [np.greater(low, self.limits.low), np.less(high, self.limits.high)])


def as_logits(probability: np.ndarray) -> np.ndarray:
    return np.asarray(logit(probability.clip(expit(-CERTAIN), expit(CERTAIN))), np.float32)


def _pose(image: np.ndarray, window: Box, mirrored: bool) -> tuple[np.ndarray, np.ndarray]:
    """Which axes to flip, and their order, such that the network sees the same however a scan is stored.

    The brighter side of each axis comes last, and so does the axis with the fewest voxels, as in training.
    """
    ramp = np.arange(len(image)) - (len(image) - 1) / 2
    profiles = (
        np.moveaxis(image, axis, 0).sum(tuple(range(1, image.ndim)), float) for axis in range(image.ndim)
    )
    moments = np.array([profile @ ramp for profile in profiles])
    return (moments < 0) != mirrored, np.lexsort((np.abs(moments), np.negative(window.shape)))
