"""Hmida et al.: white matter, liver tumours and kidneys on slices, and accuracy against ``w``."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage
from skimage.segmentation import random_walker

import priorseg as ps
from benchmarks.guided_cases import TIGHT, Case, cases
from benchmarks.guided_peers import edge_level_set, ellipse
from benchmarks.tables import print_header, print_row
from priorseg.image.box import Box
from priorseg.metrics import dice

# Dice in the paper's Tables I and II, the second as the mean of its four images.
PUBLISHED = {
    "Liver tumour": {
        "cv": 0.70,
        "cv-fcm": 0.98,
        "cv-hmrf": 0.96,
        "cv-knn": 0.97,
        "cv-svm": 0.97,
        "LXGF": 0.77,
    },
    "Kidney": {"FCM": 0.84, "HMRF-EM": 0.82, "cv-fcm": 0.93, "cv-hmrf": 0.92},
}
WEIGHTS = 0.0, 0.25, 0.5, 0.75, 1.0


class Trial(NamedTuple):
    """A slice with its prompts. White matter has no box, and is the brightest of three classes."""

    case: Case
    box: Box | None
    scribbles: np.ndarray


def trial(case: Case, boxed: bool, random: np.random.Generator) -> Trial:
    """The scribbles are synthetic: a row and a column, wherever they are well inside or well outside."""
    box, strokes = case.box(TIGHT, random) if boxed else None, np.zeros(case.truth.shape, bool)
    depth = ndimage.distance_transform_edt(case.truth)
    row, column = np.unravel_index(depth.argmax(), depth.shape)
    strokes[row], strokes[:, column] = True, True
    away = ndimage.distance_transform_edt(~case.truth)
    inside, outside = depth >= min(2, depth.max()), (away >= 2) & (away < 6)
    return Trial(case, box, (strokes * (inside + 2 * outside)).astype(np.uint8))


def level_set(one: Trial, method: str, **settings: Any) -> np.ndarray:
    if method in ("cv-knn", "cv-svm"):
        prompt = {"box": one.box, "scribbles": one.scribbles}
    elif one.box:
        prompt = {"box": one.box}
    else:
        prompt = {"classes": 3, "object_classes": [3]} if "-" in method else {"init": one.scribbles == 1}
    return ps.segment(one.case.scan, method=method, **prompt, **settings).mask.array > 0


def classes_alone(one: Trial, method: str) -> np.ndarray:
    """The paper's reference with no contour: in a box, the one of two classes that fills its middle."""
    if one.box is None:
        return ps.tissue(one.case.scan, method=method, bias=False).mask.array == 3

    def commonest(crop: np.ndarray) -> np.ndarray:
        labels = ps.tissue(crop, classes=2, mask=np.ones(crop.shape), method=method, bias=False).mask.array
        return labels == np.bincount(labels[ellipse(crop, 0.6)]).argmax()

    return in_box(one, commonest)


def in_box(one: Trial, outline: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    box, mask = one.box or Box.around(one.case.scan.array > 0), np.zeros(one.case.truth.shape, bool)
    mask[box.slices] = outline(one.case.scan.array[box.slices])
    return mask


def walked(one: Trial) -> np.ndarray:
    """From the scribbles, with all beyond the box as background."""
    allowed = in_box(one, lambda crop: np.ones(crop.shape, bool))
    block = Box.around(allowed).grown(2).clipped(Box.whole(allowed.shape)).slices
    values = ndimage.gaussian_filter(one.case.scan.array[block].astype(float), 1)
    seeds, mask = np.where(allowed, one.scribbles, 2)[block], np.zeros_like(allowed)
    mask[block] = random_walker((values - values.min()) / np.ptp(values), seeds, mode="bf") == 1
    return mask


METHODS: dict[str, Callable[[Trial], np.ndarray]] = {
    "FCM": partial(classes_alone, method="fcm"),
    "HMRF-EM": partial(classes_alone, method="hmrf"),
    **{name: partial(level_set, method=name) for name in ("cv", "cv-fcm", "cv-hmrf", "cv-knn", "cv-svm")},
    "LXGF": partial(in_box, outline=edge_level_set),
    "Random walker": walked,
    "auto": partial(level_set, method="auto"),
}


def mean_dice(trials: Sequence[Trial], method: Callable[[Trial], np.ndarray]) -> float:
    return float(np.mean([dice(method(one), one.case.truth) for one in trials]))


def run(data: Path, lesions: Path | None) -> None:
    brain, tissue = (
        ps.read(data / "brainweb" / name) for name in ("images/t1_pn5_rf20.nii.gz", "labels/phantom.nii.gz")
    )
    scan, tumour = (ps.read(data / "ircadb" / name).array for name in ("image", "tumour"))
    slices = {
        "White matter": [
            Case(ps.Image(brain.array[..., n]), tissue.array[..., n] == 3) for n in (70, 85, 100, 115)
        ],
        "Liver tumour": [Case(ps.Image(scan[..., n]), tumour[..., n] > 0) for n in range(10, 31, 4)],
        "Synthetic tumour": [each.largest_slice() for each in cases(lesions, (1,))] if lesions else [],
        "Kidney": [each.largest_slice() for each in cases(data / "btcv", (3, 4))],
    }
    random = np.random.default_rng(0)
    tasks = {
        task: [trial(each, task != "White matter", random) for each in found]
        for task, found in slices.items()
        if found
    }
    headings = [f"{task} ({len(trials)})" for task, trials in tasks.items()]
    print_header("Mean Dice (published)", *headings)
    for name, method in METHODS.items():
        published = (PUBLISHED.get(task, {}).get(name) for task in tasks)
        cells = zip((mean_dice(trials, method) for trials in tasks.values()), published, strict=True)
        print_row(name, *(f"{ours:.2f}" + (f" ({theirs:.2f})" if theirs else "") for ours, theirs in cells))
    print_header("`cv-hmrf` at w", *headings)
    for weight in WEIGHTS:
        method = partial(level_set, method="cv-hmrf", weight=weight)
        print_row(f"{weight:g}", *(mean_dice(trials, method) for trials in tasks.values()))
