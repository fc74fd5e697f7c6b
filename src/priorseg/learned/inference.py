"""From a scan and a model to a segmentation."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from priorseg.classifiers.probe_trees import chance
from priorseg.errors import InputError
from priorseg.image.box import Box
from priorseg.image.grid import Grid
from priorseg.image.image import Image
from priorseg.image.labels import count, label_boxes
from priorseg.image.orient import array_on
from priorseg.image.shear import Straightener, straightened
from priorseg.io.names import given
from priorseg.learned.cascade.refine import Claim, settle
from priorseg.learned.data.preprocessing import Convention
from priorseg.learned.guidance import Steering
from priorseg.learned.model import Model
from priorseg.learned.quality.confidence import Judgement, Result, judge
from priorseg.levelset.solver import Stop
from priorseg.progress import Progress, Step, portion
from priorseg.segmentation import Segmentation, measure


def segment_learned(
    images: Sequence[Image], model: Model, boxes: Sequence[Box], points: np.ndarray,
    only: Sequence[int | str] | None, seed: int, progress: Progress,
) -> Segmentation:  # fmt: skip
    grid, convention, wanted = images[0].grid, model.convention, _wanted(model, only)
    straight = [straightened(image) for image in images]
    scan, to_mm = convention.scan(straight), convention.to_mm(straight[0].grid, grid)
    linear, shift = to_mm[:-1, :-1].T, to_mm[:-1, -1]
    blocks = [np.sort(np.subtract(box, 0.5) @ linear + shift, axis=0) for box in boxes]
    steering = Steering([(low, high) for low, high in blocks], list(points @ linear + shift), wanted)

    def results(claims: Sequence[Claim | None]) -> list[Result]:
        return [_result(model, number, claims[number], scan.lattice.voxel_size) for number in wanted]

    def mirrored() -> list[Result]:
        checking = portion(progress, 0.9, 1.0)
        return results(model.finder.find(scan.mirrored(), steering, np.random.default_rng(seed), checking))

    found = model.finder.find(scan, steering, np.random.default_rng(seed), portion(progress, 0.0, 0.9))
    judgements = judge(results(found), bool(boxes or len(points)), convention.strangeness(images), mirrored)
    learned = [model.structures[number] for number in wanted]
    claims = {
        each.label: claim
        for each, number, judgement in zip(learned, wanted, judgements, strict=True)
        if (claim := found[number]) and judgement.status != "absent"
    }
    settle(list(claims.values()))

    dtype = np.min_scalar_type(max(model.labels))
    layers = [(claim.box, claim.mask * dtype.type(label)) for label, claim in claims.items()]
    labels = _laid_out(layers, dtype, convention, grid, boxes)
    ignored = 0
    for image in images:
        if (
            image.array.dtype.kind == "f"
            and not (known := np.isfinite(array_on(grid, image, "channel"))).all()
        ):
            labels *= known
            ignored += known.size - count(known)

    structures, around = [], dict(label_boxes(labels, model.labels))
    for each, judgement in zip(learned, judgements, strict=True):
        block = around.get(each.label, Box.whole((1,) * grid.ndim))
        structure = measure(each.label, each.name, labels[block.slices] == each.label, grid)
        if not structure.voxels and judgement.status != "absent":
            judgement = Judgement(0.0, "absent", "It lies outside the box, or within another structure.")
        structures.append(replace(structure, **judgement._asdict()))
    unsettled = any(claim.stop is Stop.ITERATION_LIMIT for claim in claims.values())
    progress(Step("done", 1.0))
    return Segmentation(
        Image(labels, grid=grid, names={each.label: each.name for each in learned if given(each.name)}),
        tuple(structures),
        {"method": model.method, "intensity": model.intensity, "seed": seed},
        not unsettled,
        (Stop.ITERATION_LIMIT if unsettled else Stop.CONVERGED).value,
        ignored,
        scan=images[0],
        _soften=partial(_soft, list(claims.values()), convention, grid, boxes),
    )


def _result(model: Model, number: int, claim: Claim | None, voxel_size: float) -> Result:
    learned = model.structures[number]
    if claim is None or not claim.mask.any():
        return Result(None, None, 0.0, learned.cases)
    yardstick = model.yardsticks[number]
    volume = count(claim.mask) * voxel_size / yardstick.size if yardstick and learned.has_shape else None
    return Result(claim.cues, yardstick, volume, learned.cases)


def _soft(claims: Sequence[Claim], convention: Convention, grid: Grid, boxes: Sequence[Box]) -> np.ndarray:
    return _laid_out(
        [(each.box, chance(-each.cost)) for each in claims], np.dtype(np.float32), convention, grid, boxes
    )


def _laid_out(
    layers: Sequence[tuple[Box, np.ndarray]],
    dtype: np.dtype,
    convention: Convention,
    grid: Grid,
    boxes: Sequence[Box],
) -> np.ndarray:
    """The highest of the layers, which lie on the model's axes, on the scan's grid and within any boxes."""
    straightener = Straightener(grid)
    image = Image(np.zeros(straightener.grid.shape, dtype, "F"), grid=straightener.grid)
    turned, _ = convention.turned(image)  # a view: writing to it fills the image
    for box, values in layers:
        np.maximum(turned[box.slices], values, out=turned[box.slices])
    array = straightener.back(image.array)
    if boxes:
        allowed = np.zeros_like(array, bool)
        for box in boxes:
            allowed[box.slices] = True
        array *= allowed
    return array


def _wanted(model: Model, only: Sequence[int | str] | None) -> list[int]:
    """The places in the model of the structures that ``only`` gives by label or by name."""
    numbers = {
        str(key).casefold(): n for n, each in enumerate(model.structures) for key in (each.name, each.label)
    }
    keys = [only] if isinstance(only, str | int) else only or model.labels
    for key in keys:
        if str(key).casefold() not in numbers:
            raise InputError(f"The model has no structure {key!r}. It knows {model.labels}.")
    return sorted({numbers[str(key).casefold()] for key in keys})
