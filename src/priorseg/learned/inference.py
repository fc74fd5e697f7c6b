"""From a scan and a model to a segmentation."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import DTypeLike

from priorseg.classifiers.voxel import sigmoid
from priorseg.errors import InputError
from priorseg.image.box import Box
from priorseg.image.image import Image
from priorseg.image.labels import count, label_boxes
from priorseg.learned.data.preprocessing import Scan
from priorseg.learned.data.transform import Transform
from priorseg.learned.guidance import Guidance
from priorseg.learned.model import Model
from priorseg.learned.prediction import Prediction, StructurePrediction, resolve_overlaps
from priorseg.learned.quality.confidence import Assessment, Observation, assess
from priorseg.learned.quality.distribution import better_mirrored, may_be_mirrored, other_kind, unrecognised
from priorseg.levelset.solver import Stop
from priorseg.progress import Progress, Step, portion
from priorseg.prompts import Prompt
from priorseg.segmentation import Segmentation, measure
from priorseg.segments import Segments, given

_CROWDED_OUT = Assessment(0.0, "absent", "It lies outside the box, or within another structure.")


def segment_learned(
    images: Sequence[Image], model: Model, prompt: Prompt, only: Sequence[int | str] | None,
    seed: int, progress: Progress,
) -> Segmentation:  # fmt: skip
    wanted, boxes = _wanted(model, only), prompt.boxes
    scan, guidance = model.preprocessing.apply(images), Guidance(wanted, prompt)
    prediction, assessments = _assessed(model, images, scan, guidance, seed, progress)
    present = {n: prediction.structures[n] for n in wanted if assessments[n].status != "absent"}
    resolve_overlaps(list(present.values()))
    dtype = np.min_scalar_type(max(model.labels))
    layers = [(each.box, each.mask * dtype.type(model.structures[n].label)) for n, each in present.items()]
    labels = _on_grid(layers, dtype, prediction.transform, boxes)
    ignored = 0
    for channel in scan.originals:
        if channel.dtype.kind == "f" and not (known := np.isfinite(channel)).all():
            labels *= known
            ignored += known.size - count(known)

    grid = images[0].grid
    around = dict(label_boxes(labels, model.labels))
    structures = []
    for number, assessment in assessments.items():
        label, name = model.structures[number].label, model.structures[number].name
        block = around.get(label, Box.whole((1,) * grid.ndim))
        structure = measure(label, name, labels[block.slices] == label, grid)
        crowded_out = number in present and not structure.voxels
        structures.append(replace(structure, **(_CROWDED_OUT if crowded_out else assessment)._asdict()))
    converged = all(each.stop is not Stop.ITERATION_LIMIT for each in present.values())
    progress(Step("done", 1.0))
    mask = Image(labels, grid=grid, names={each.label: each.name for each in structures if given(each.name)})
    return Segmentation(
        Segments.of(mask, values=(each.label for each in structures)),
        tuple(structures),
        {"method": model.method, "intensity": model.intensity, "seed": seed},
        converged,
        (Stop.CONVERGED if converged else Stop.ITERATION_LIMIT).value,
        ignored,
        scan=images[0],
        _soften=partial(_probability, list(present.values()), prediction.transform, boxes),
    )


def _assessed(
    model: Model, images: Sequence[Image], scan: Scan, guidance: Guidance, seed: int, progress: Progress
) -> tuple[Prediction, dict[int, Assessment]]:
    def predict(scan: Scan, progress: Progress) -> tuple[Prediction, list[Observation]]:
        prediction = model.predictor.predict(scan, guidance, np.random.default_rng(seed), progress)
        return prediction, [_observed(model, prediction, number) for number in guidance.wanted]

    prediction, observed = predict(scan, portion(progress, 0.0, 0.9))
    prompted = bool(guidance.prompt)
    suspicion = other_kind(images, model.preprocessing) or ("" if prompted else unrecognised(observed))
    if not (suspicion or prompted) and any(map(may_be_mirrored, observed)):
        _, mirrored = predict(scan.reoriented(mirrored=True, turns=0), portion(progress, 0.9, 1.0))
        suspicion = better_mirrored(observed, mirrored)
    assessments = (assess(each, prompted).suspected(suspicion) for each in observed)
    return prediction, dict(zip(guidance.wanted, assessments, strict=True))


def _observed(model: Model, prediction: Prediction, number: int) -> Observation:
    learned, baseline = model.structures[number], model.baselines[number]
    found = prediction.structures.get(number)
    if found is None or not found.mask.any():
        return Observation(None, None, 0.0, learned.cases)
    size = count(found.mask) * prediction.transform.lattice.voxel_size
    volume = size / baseline.size if baseline and learned.has_shape else None
    return Observation(found.quality, baseline, volume, learned.cases)


def _probability(found: list[StructurePrediction], transform: Transform, boxes: Sequence[Box]) -> np.ndarray:
    return _on_grid([(each.box, sigmoid(-each.cost)) for each in found], np.float32, transform, boxes)


def _on_grid(
    layers: Sequence[tuple[Box, np.ndarray]], dtype: DTypeLike, transform: Transform, boxes: Sequence[Box]
) -> np.ndarray:
    """The highest of the layers, on the scan's grid and within any boxes."""
    array = transform.inverse(layers, dtype)
    if boxes:
        allowed = np.zeros_like(array, bool)
        for box in boxes:
            allowed[box.slices] = True
        array *= allowed
    return array


def _wanted(model: Model, only: Sequence[int | str] | None) -> list[int]:
    """The numbers in the model of the structures that ``only`` gives by label or by name."""
    structures = enumerate(model.structures)
    numbers = {str(key).casefold(): n for n, each in structures for key in (each.name, each.label)}
    keys = [only] if isinstance(only, str | int) else only or model.labels
    for key in keys:
        if str(key).casefold() not in numbers:
            raise InputError(f"The model has no structure {key!r}. It knows {model.labels}.")
    return sorted({numbers[str(key).casefold()] for key in keys})
