"""Finding the reference of a mask, and scoring the mask against it."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any
from unicodedata import normalize

from priorseg.cohort.tasks import Task, case_name
from priorseg.errors import InputError
from priorseg.image.image import Image
from priorseg.io.catalogue import Entry, catalogue
from priorseg.io.choices import Choice, chosen, every_structure
from priorseg.io.names import folded
from priorseg.io.pairs import without_role
from priorseg.io.segments import Segments
from priorseg.scoring import compare, introduced


def masks_by_case(folder: Path, scans: Sequence[Entry] = ()) -> dict[str, Entry]:
    """The folder's masks. A SEG or an RTSTRUCT goes by the name of its series, in ``scans`` or beside it."""
    entries = catalogue(folder)
    series = {each.stack.uid: each.name for each in [*entries, *scans] if each.stack}
    if any(each.outlines is not None for each in entries):
        entries = [each for each in entries if not each.stack]
    found: dict[str, Entry] = {}
    for entry in entries:
        case = case_name(next((series[uid] for uid in entry.outlines or () if uid in series), entry.name))
        case = normalize("NFC", case)
        if found.setdefault(case, entry) is not entry:
            raise InputError(
                f"{found[case].path} and {entry.path} are both case {case}. Move one of them away."
            )
    if not found:
        raise InputError(f"{folder} holds no masks in a format that priorseg reads. Check the path.")
    return found


def masks_for(tasks: Sequence[Task], folder: Path) -> list[Entry | None]:
    """Each task's mask in ``folder``: by its series, by its name, or by that less words such as "seg"."""
    masks = masks_by_case(folder, [replace(task.scan[0], name=task.case) for task in tasks])
    loosely: dict[str, list[Entry]] = {}
    for case, mask in masks.items():
        loosely.setdefault(without_role(folded(case)), []).append(mask)
    only = {name: found[0] for name, found in loosely.items() if len(found) == 1}
    names = ((normalize("NFC", task.case), without_role(folded(task.case))) for task in tasks)
    found = [
        masks.get(case) or only.get(loose) or only.get(loose.removesuffix("_0000")) for case, loose in names
    ]
    if not any(found):
        raise InputError(f"No mask in {folder} has the name of a scan, or refers to one. Check the path.")
    return found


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
