"""Scoring mask files, and folders of them, against their references."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from priorseg.errors import InputError
from priorseg.image.grid import Grid
from priorseg.io.catalogue import Entry, catalogue
from priorseg.io.choices import Choice
from priorseg.io.options import Options
from priorseg.io.segments import Segments
from priorseg.io.sources import segments_of
from priorseg.scoring import compare


def masks_by_case(folder: Path, scans: Sequence[Entry] = ()) -> dict[str, Entry]:
    """The folder's masks. A SEG or an RTSTRUCT goes by the name of its series, in ``scans`` or beside it."""
    entries = catalogue(folder)
    series = {each.stack.uid: each.name for each in [*entries, *scans] if each.stack}
    if any(each.outlines is not None for each in entries):
        entries = [each for each in entries if not each.stack]
    found: dict[str, Entry] = {}
    for entry in entries:
        case = case_name(next((series[uid] for uid in entry.outlines or () if uid in series), entry.name))
        if found.setdefault(case, entry) is not entry:
            raise InputError(
                f"{found[case].path} and {entry.path} are both case {case}. Move one of them away."
            )
    if not found:
        raise InputError(f"{folder} holds no masks in a format that priorseg reads. Check the path.")
    return found


def case_name(name: str) -> str:
    """One file name for an entry, however deep it lies."""
    return name.replace("/", "_")


def agreement(
    prediction: Entry | None,
    truth: Entry,
    choices: Sequence[Choice] | None,
    options: Options,
    grid: Grid | None = None,
) -> tuple[list[dict[str, Any]], list[str]]:
    """A row of figures for each structure, and the structures that the reference did not contour."""
    wanted = segments_of(truth, options)
    found = segments_of(prediction, options) if prediction else Segments((), None)
    try:
        if wanted.grid is None and not (prediction or grid):
            raise InputError("Contours have no voxels to count. Name their scans with --reference.")
        scores = compare(found, wanted, choices, grid)
    except InputError as error:
        raise InputError(
            f"Cannot compare {prediction and prediction.path} with {truth.path}. {error}"
        ) from error
    rows = [
        {"label": each.value, "name": str(each)} | asdict(score) for each, score in scores.items() if score
    ]
    return rows, [str(each) for each, score in scores.items() if score is None]
