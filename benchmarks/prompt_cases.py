"""The suite for prompts: varied structures, in 3-D and on their widest axial slice."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

import priorseg as ps
from benchmarks.guided_cases import Case, cases
from priorseg.image.filters import resize

CASES = 6  # of each task, by default
_ENLARGED_PIXELS = 2000


class Task(NamedTuple):
    name: str
    folder: str
    label: int
    every: int = 1  # takes every so-manieth case, where neighbours in the folder are alike


TASKS = (
    Task("Kidney, CT", "btcv", 3),
    Task("Liver, CT", "btcv", 5),
    Task("Aorta", "btcv", 1),
    Task("Pancreas", "btcv", 6),
    Task("Stomach", "btcv", 8),
    Task("Gallbladder", "btcv", 2),
    Task("Vena cava", "btcv13", 9),
    Task("Liver, MR", "chaos_mr", 1),
    Task("Spleen, MR", "chaos_mr", 4),
    Task("Liver, HU", "ircadb/liver", 255),
    Task("Liver tumour, HU", "ircadb/tumour", 255),
    Task("Mandible", "openkbp", 5),
    Task("Parotid", "openkbp", 3),
    Task("Right ventricle", "acdc", 1),
    Task("Left ventricle", "acdc", 3),
    Task("Sarcoma, MR", "sarcoma_mr", 1),
    Task("Sarcoma, PET", "sarcoma_pet", 1),
    Task("Liver lesion, synthetic", "lesions", 1, every=4),
    Task("Glioma", "lgg", 255, every=5),
    Task("Kidney tumour", "kits", 2, every=2),
    Task("Fetal head", "hc18", 255, every=3),
)


def suite(data: Path, lesions: Path | None, count: int) -> Iterator[tuple[str, list[Case]]]:
    """Up to ``count`` cases of each task, as slices, as volumes, and enlarged if they are pictures."""
    for task in (task for task in TASKS if lesions or task.folder != "lesions"):
        found = list(islice(task_cases(data, lesions, task, count), 0, count * task.every, task.every))
        yield task.name, [case.largest_slice() for case in found]
        if found[0].truth.ndim == 3:
            yield task.name, found
        else:
            yield f"{task.name}, enlarged", [_enlarged(case.largest_slice()) for case in found]


def task_cases(data: Path, lesions: Path, task: Task, count: int) -> Iterator[Case]:
    folder = lesions if task.folder == "lesions" else data / task.folder
    if (folder / "images").is_dir():
        return cases(folder, (task.label,))
    # A single series is prompted several times.
    return iter([Case(ps.read(folder.parent / "image"), ps.read(folder).array == task.label)] * count)


def _enlarged(case: Case) -> Case:
    shape = np.rint(np.multiply(case.truth.shape, _ENLARGED_PIXELS / max(case.truth.shape)))
    return Case(
        ps.Image(resize(case.scan.array, shape).round().astype(np.uint8)), resize(case.truth, shape) > 0.5
    )
