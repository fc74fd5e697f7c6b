"""Generated scenes, in two dimensions or three, framed as the engine frames real objects.

``python -m training.scenes 2 scenes.png`` draws some.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np

from priorseg.image.filters import blur, gradient, resize
from priorseg.networks.encoding import AROUND_BOX, AROUND_MASK, window_sides
from training import shapes
from training.acquisition import acquire
from training.anatomy import Anatomy
from training.draws import Random
from training.shapes import Shape

_MODALITIES = {
    2: {"ct": 38, "mr": 36, "ultrasound": 11, "projection": 6, "pet": 4, "phantom": 5},
    3: {"ct": 50, "mr": 38, "ultrasound": 2, "pet": 4, "phantom": 3},
}
_ORGANS = {
    shapes.ellipsoid: 18, shapes.lobes: 27, shapes.sausage: 30, shapes.arch: 12,
    shapes.tube: 12, shapes.tree: 3, shapes.pair: 2,
}  # fmt: skip
_LESIONS = {shapes.ellipsoid: 66, shapes.lobes: 27, shapes.sausage: 5, shapes.tube: 3}
_FEWEST_VOXELS = 16  # in a target


class Scene(NamedTuple):
    """An image, the share of each voxel that is the target, and whether its window was cut for a box."""

    image: np.ndarray
    truth: np.ndarray
    slack: np.ndarray | None  # of that box, below and above on each axis, in extents of the target
    host: np.ndarray | None  # the organ or the body around the target


def scene(random: Random, ndim: int, side: int, boxed: bool = False) -> Scene:
    """A scene of ``side`` voxels on each axis. If ``boxed``, it is always cut for a box."""
    while True:
        drawn = _attempt(random, ndim, side, boxed)
        if np.count_nonzero(drawn.truth > 0.5) >= _FEWEST_VOXELS and _visible(drawn):
            return drawn


def _visible(drawn: Scene) -> bool:
    """Whether a person could see the target, by its edge or by its intensity."""
    every = (slice(None, None, 2),) * drawn.image.ndim
    image, side = resize(drawn.image, drawn.image[every].shape, 1.2), blur(drawn.truth[every], 1.2)
    core, around = side >= min(0.85, 0.9 * side.max()), (side > 0.03) & (side < 0.25)
    outline = ~core & (side >= 0.25)
    if not (outline.any() and around.any()):
        return True
    slope = np.abs(gradient(image, np.ones(image.ndim))).sum(axis=0)
    step = np.median(np.abs(image[around] - np.median(image[core])))
    least = 0.004 * np.ptp(image)
    return bool(
        np.median(slope[outline]) > 1.55 * np.median(slope[core]) + least
        or step > 1.15 * image[core].std() + least
    )


def _attempt(random: Random, ndim: int, side: int, boxed: bool) -> Scene:
    modality = random.among(_MODALITIES[ndim])
    if modality == "phantom":
        paint, kinds = Anatomy.paint_phantom, _ORGANS
    else:
        paint, kinds = random.among(
            {
                (Anatomy.paint_organ, tuple(_ORGANS.items())): 0 if modality == "pet" else 73,
                (Anatomy.paint_lesion, tuple(_LESIONS.items())): 25 if ndim == 3 else 38,
                (Anatomy.paint_bone, ((shapes.band, 3), (shapes.arch, 1))): 11 if modality == "ct" else 0,
                (Anatomy.paint_outline, ((shapes.ellipsoid, 1),)): 60 if modality == "ultrasound" else 2,
            }
        )
    kind = random.among(dict(kinds))
    shape = kind(random, ndim)
    centre, sides, slack = _window(random, shape, boxed)
    line = (np.arange(side, dtype=np.float32) + 0.5) / side - 0.5
    places = np.stack(
        np.meshgrid(*(centre[:, None] + sides[:, None] * line).astype(np.float32), indexing="ij")
    )
    exact = paint in (Anatomy.paint_phantom, Anatomy.paint_outline) and random.happens(0.7)
    if not exact:
        _warp(random, places, sides, shape.thickness)
    anatomy = Anatomy(random, places, sides, modality)
    distance = shape.distance(places)
    if paint is not Anatomy.paint_outline and kind in (shapes.ellipsoid, shapes.lobes, shapes.sausage):
        distance = _carved(random, anatomy, distance, shape, hollow=paint is not Anatomy.paint_lesion)
    paint(anatomy, distance, shape)
    if ndim == 2 and random.happens(0.8 if modality == "projection" else 0.04):
        anatomy.overlay()
    if modality != "phantom" and random.happens(0.4 if anatomy.truth.mean() < 0.35**ndim else 0.15):
        anatomy.enclose()
    return Scene(*acquire(random, anatomy), slack, anatomy.host)


def _window(random: Random, shape: Shape, boxed: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """The middle and the sides of a window: for a box, around a rough mask, or of any size around a click."""
    low, high = shape.bounds()
    ndim, extents = len(low), high - low
    framing = "box" if boxed else random.among({"box": 44, "mask": 36, "click": 20})
    if framing == "click":
        part = random.integers(len(shape.centres))
        centre = shape.centres[part] + random.normal(0, 0.3, ndim) * shape.radii[part].min()
        side = extents.prod() ** (1 / ndim) * random.log_uniform(0.8, 8 if ndim == 2 else 4.5)
        return centre, side * np.exp(random.normal(0, 0.1, ndim)), None
    if framing == "box":
        slack = random.uniform(*random.among({(0.0, 0.15): 62, (0.15, 0.5): 33, (0.0, 0.5): 5}), (2, ndim))
        below, above = slack * extents
    else:
        slack, (below, above) = (
            None,
            random.normal(-0.02, random.uniform(0.03, 0.2), (2, ndim)).clip(-0.35) * extents,
        )
    low, high = low - below, high + above
    sides = window_sides(high - low, AROUND_MASK if slack is None else AROUND_BOX)
    centre = (low + high) / 2
    if random.happens(0.08 * ndim):  # the scan ends on one side of an axis, or on both
        axis = ndim - 1 if random.happens(0.6) else random.integers(ndim)
        below, above = random.uniform(-0.15, 0.38, 2).clip(0) * sides[axis]
        centre[axis] += (below - above) / 2
        sides[axis] -= below + above
    return centre, sides, slack


def _warp(random: Random, places: np.ndarray, sides: np.ndarray, thickness: float) -> None:
    """Bend space, broadly and finely, so that nothing is an exact ellipsoid."""
    broad, fine = random.uniform(0, 0.13) * thickness**0.5, 0.05 * random.random() ** 2 * thickness**0.5
    for along in places:
        along += broad * random.field(along.shape, 1 + 1.1 * sides) + fine * random.field(
            along.shape, 3.5 * sides
        )


def _carved(random: Random, anatomy: Anatomy, distance: np.ndarray, shape: Shape, hollow: bool) -> np.ndarray:
    """Now and then a bumpy outline, a notch with a cleft, or a cavity that leaves a ring or a crescent."""
    if random.happens(0.06):
        distance = distance + anatomy.fine() * shape.thickness * random.uniform(0.03, 0.12)
    if hollow and random.happens(0.1):
        wall = max(shape.thickness * random.uniform(0.15, 0.55), 2 * anatomy.voxel)
        shift = (random.normal(0, random.uniform(0, 0.6), anatomy.ndim) * wall).astype(np.float32)
        cavity = shape.placed(shift, 1).distance(anatomy.places) + wall
        anatomy.cavity = cavity
        return np.maximum(distance, -cavity)
    if hollow and shape.thickness > 0.4 and random.happens(0.36):  # hollow faces, which leave sharp edges
        for _ in range(random.integers(1, anatomy.ndim + 1)):
            size = random.uniform(0.7, 2)
            centre = random.direction(anatomy.ndim) * (size + random.uniform(-0.25, 0.25))
            face = shapes.ellipsoid(random, anatomy.ndim, 0.8).placed(centre, size)
            distance = np.maximum(distance, -face.distance(anatomy.places))
        return distance
    if hollow and random.happens(0.3):
        notch = random.among({shapes.ellipsoid: 1, shapes.lobes: 1})(random, anatomy.ndim)
        centre = shape.centres[len(shape.centres) // 2] + random.direction(
            anatomy.ndim
        ) * shape.thickness * random.uniform(0.2, 1)
        cleft = notch.placed(centre, shape.thickness * random.uniform(0.4, 1)).distance(anatomy.places)
        return np.maximum(distance, anatomy.fine() * (shape.thickness * random.uniform(0, 0.12)) - cleft)
    return distance


def main() -> None:
    from matplotlib.figure import Figure

    parser = argparse.ArgumentParser(description="Draw generated scenes, each with its target's outline.")
    parser.add_argument("ndim", type=int, choices=(2, 3))
    parser.add_argument("picture", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    random, figure = Random(arguments.seed), Figure((18, 12), layout="constrained")
    for axes in figure.subplots(6, 9).flat:
        image, truth, *_ = scene(random, arguments.ndim, {2: 96, 3: 48}[arguments.ndim])
        if arguments.ndim == 3:
            level = truth.sum(axis=(1, 2)).argmax()
            image, truth = image[level], truth[level]
        axes.imshow(image, cmap="gray")
        axes.contour(truth, [0.5], colors="red", linewidths=0.4)
        axes.set_axis_off()
    figure.savefig(arguments.picture)


if __name__ == "__main__":
    main()
