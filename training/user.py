"""A simulated user, who starts with any prompt and then marks what the network got wrong."""

from typing import NamedTuple

import numpy as np

from priorseg.image.box import Box
from priorseg.image.field import Field
from priorseg.image.filters import blur
from priorseg.networks.encoding import BOX_MARGIN, View, denoised
from training.draws import Random
from training.scenes import Scene


class Example(NamedTuple):
    """What the network is shown, and the share of each voxel that it should call the object."""

    view: View
    truth: np.ndarray


def first_prompt(random: Random, scene: Scene) -> Example:
    """A box, a mark or a rough mask on the scene, flipped at random."""
    flips = tuple(slice(None, None, random.sign()) for _ in scene.image.shape)
    image, truth = (np.ascontiguousarray(array[flips]) for array in scene[:2])
    target, nothing = truth > 0.5, np.zeros(truth.shape, bool)
    view = View(image, nothing, nothing, nothing, nothing)
    if scene.slack is not None and random.happens(0.8):
        slack = np.where([flip.step > 0 for flip in flips], scene.slack, scene.slack[::-1])
        view = view._replace(box=_box(target, slack))
        if random.happens(0.88):
            return Example(view, truth)
    if scene.host is not None and scene.slack is None and random.happens(0.2):
        view = view._replace(previous=scene.host[flips] | target, inside=_mark(random, target, 0.5))
        return Example(_marked(random, view, target), truth)
    if random.happens(0.22):
        view = view._replace(previous=_rough(random, target))
        if random.happens(0.4):
            return Example(view, truth)
        if random.happens(0.7):
            view = view._replace(inside=_mark(random, target & view.previous, 0.5))
        return Example(_marked(random, view, target), truth)
    return Example(view._replace(inside=_mark(random, target, 0.5 if random.happens(0.85) else 0.1)), truth)


def box_prompt(random: Random, scene: Scene, shape: tuple[int, ...]) -> Example:
    """A box on the scene, turned at random, in the window of ``shape`` that the engine would show."""
    flips = tuple(slice(None, None, random.sign()) for _ in shape)
    image, truth = (array[flips] for array in scene[:2])
    if random.happens(0.5):
        image, truth = image.swapaxes(0, 1), truth.swapaxes(0, 1)
    if len(shape) == 3 and random.happens(0.1):
        truth = _cut_short(random, truth)
    box = _box(truth > 0.5, random.permutation(scene.slack.ravel()).reshape(2, -1))
    drawn = Box.around(box)
    window = drawn.grown(np.multiply(drawn.shape, BOX_MARGIN * random.uniform(0.7, 1.15)))
    image, truth, box = (
        Field(Box.whole(array.shape), array).extended(window, shape) for array in (image, truth, box)
    )
    nothing = np.zeros(shape, bool)
    inside = _mark(random, truth > 0.5, 0.5) if random.happens(0.06) else nothing
    return Example(View(denoised(image), inside, nothing, box, nothing), truth)


def next_prompt(random: Random, example: Example, logits: np.ndarray, marking: float) -> Example:
    """One more mark, as often as ``marking`` says. The engine also asks again with no new mark."""
    view = example.view._replace(previous=logits > 0)
    if is_marked := random.happens(marking):
        view = _marked(random, view, example.truth > 0.5)
    if is_marked and random.happens(0.18) and (view.inside.any() or view.box.any()):
        view = view._replace(previous=np.zeros(logits.shape, bool))
    elif random.happens(0.7):  # as it comes back from the scan's own voxels
        view = view._replace(previous=blur(view.previous, random.uniform(0.3, 1.2)))
    return example._replace(view=view)


def _cut_short(random: Random, truth: np.ndarray) -> np.ndarray:
    """People stop drawing at some slice, although a vessel or a chamber goes on."""
    areas = truth.sum(axis=(0, 1))
    first, last = (areas.cumsum() / areas.sum()).searchsorted(
        [random.uniform(-0.2, 0.25), random.uniform(0.75, 1.2)]
    )
    cut = np.zeros_like(truth)
    cut[..., first : last + 1] = truth[..., first : last + 1]
    return cut if (cut > 0.5).any() else truth


def _box(target: np.ndarray, slack: np.ndarray) -> np.ndarray:
    tight, box = Box.around(target), np.zeros(target.shape, bool)
    below, above = slack * tight.shape
    box[Box.between(tight.low - below, tight.high + above).clipped(Box.whole(box.shape)).slices] = True
    return box


def _marked(random: Random, view: View, target: np.ndarray) -> View:
    """The view with a mark in its worst error."""
    found = view.previous > 0.5
    missed, leaked = target & ~found & ~view.outside, found & ~target & ~view.inside
    depths = [_depth(error) for error in (missed, leaked)]
    least = random.uniform(0.6, 1)
    if depths[0].max() >= depths[1].max():
        return view._replace(inside=view.inside | _mark(random, missed, least, depths[0]))
    return view._replace(outside=view.outside | _mark(random, leaked, least, depths[1]))


def _depth(region: np.ndarray) -> np.ndarray:
    """Rises into a region as its distance map does, and costs less."""
    share = blur(region, len(region) / 28)
    return share * share * share * region


def _mark(random: Random, region: np.ndarray, least: float, depth: np.ndarray | None = None) -> np.ndarray:
    """A click, or now and then a stroke, at a voxel with at least this share of the greatest depth."""
    mark = np.zeros(region.shape, bool)
    if not region.any():
        return mark
    depth = _depth(region) if depth is None else depth
    start = random.voxel(depth >= least * depth.max())
    if random.happens(0.1):
        angles = random.uniform(0, 7) + random.normal(0, 0.15, random.integers(4, len(region) // 2)).cumsum()
        steps = np.zeros((len(angles), region.ndim))
        steps[:, random.permutation(region.ndim)[:2]] = np.column_stack([np.cos(angles), np.sin(angles)])
        mark[tuple(np.rint(start + steps.cumsum(axis=0)).astype(int).clip(0, len(region) - 1).T)] = True
        mark &= depth > 0.2 * depth.max()
    mark[start] = True
    return mark


def _rough(random: Random, target: np.ndarray) -> np.ndarray:
    """The target as a hasty hand or an earlier window left it: swollen, shrunk, shifted or cut short."""
    radius = np.count_nonzero(target) ** (1 / target.ndim) / 2
    if random.happens(0.35):
        centre, reach = np.array(random.voxel(target)), radius * random.uniform(0.4, 1.3)
        return target & (np.abs(np.indices(target.shape).T - centre).T.max(axis=0) <= reach)
    shift = np.rint(random.normal(0, radius * random.uniform(0, 0.15), target.ndim)).astype(int)
    soft = blur(np.roll(target, shift, range(target.ndim)), round(radius * random.uniform(0.05, 0.35), 1))
    soft *= 1 + random.uniform(0, 0.5) * random.field(target.shape, random.uniform(3, 8))
    rough = soft > soft.max() * np.clip(random.normal(0.38, 0.14), 0.06, 0.8)
    return rough if rough.any() else target
