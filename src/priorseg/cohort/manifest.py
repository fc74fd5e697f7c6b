"""The cases that a table of scans and prompts lists."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from priorseg.cohort.rows import Refusal
from priorseg.cohort.tasks import Task, named_apart
from priorseg.datasets.catalogue import Entry, case_name
from priorseg.datasets.table import read_table
from priorseg.datasets.typed import TypedPrompts
from priorseg.errors import InputError
from priorseg.io.files import explained
from priorseg.io.options import Options

_SYNONYMS = {"image": "scan", "path": "scan", "file": "scan", "points": "point", "boxes": "box", "id": "case"}
_COLUMNS = (
    "scan", "case", "box", "point", "exclude", "frame", "init", "scribbles", "markups", "truth", "series",
    "volume",
)  # fmt: skip


def tasks_listed(path: Path, options: Options) -> list[Task]:
    """A task for each row that is not empty. Paths count from the table's own folder."""
    with explained(path):
        header, rows = read_table(path, _COLUMNS, _SYNONYMS)
        tasks = [_task_or_fault(header, cells, number, path.parent, options) for number, cells in rows]
        if not tasks:
            raise InputError("It lists no scans. Add a row for each.")
        if all(isinstance(task.fault, Refusal) for task in tasks):
            raise InputError(str(tasks[0].fault))
        return named_apart(tasks)


def _task_or_fault(header: list[str], cells: list[str], number: int, folder: Path, options: Options) -> Task:
    try:
        return _task(header, cells, number, folder, options)
    except (OSError, ValueError) as error:
        row = dict(zip(header, cells, strict=False))
        name = case_name(row.get("case") or f"row {number}")
        return Task(name, [Entry(name, Path(name))], options, fault=error)


def _task(header: list[str], cells: list[str], number: int, folder: Path, options: Options) -> Task:
    row = dict.fromkeys(_COLUMNS, "") | dict(zip(header, cells, strict=False))
    # A column of whole numbers with gaps is often saved as decimals.
    row |= {column: re.sub(r"^(\d+)[.,]0+$", r"\1", row[column]) for column in ("series", "volume")}
    frame: Any = row["frame"].lower() or None
    faults = {
        "has more cells than the header. Put quotes around coordinates": any(cells[len(header) :]),
        "names no scan. Fill it in, or remove the row": not row["scan"].strip("| "),
        "has a character that no path can hold. Remove it": any("\0" in row[each] for each in _COLUMNS),
        "has a frame that is not ras or lps. Leave it empty for indices": frame not in (None, "ras", "lps"),
        "has a volume that is no whole number. Count from 0": not (row["volume"] or "0").isdecimal(),
    }
    for fault in filter(faults.get, faults):
        raise Refusal(f"Row {number} {fault}.")

    def several(column: str) -> list[str]:
        return [part.strip() for part in row[column].split("|") if part.strip()]

    def located(text: str) -> Path:
        return (folder / text.replace("\\", "/")).absolute()

    init, scribbles, markups, truth = (
        located(row[column]) if row[column] else None for column in ("init", "scribbles", "markups", "truth")
    )
    paths = map(located, several("scan"))
    scan = [
        Entry.of(path, folder.absolute() if folder.absolute() in path.parents else None) for path in paths
    ]
    volume = int(row["volume"]) if row["volume"] else options.volume
    return Task(
        case_name(row["case"] or scan[0].name.replace("../", "")),
        scan,
        replace(options, series=row["series"] or options.series, volume=volume),
        TypedPrompts(several("box"), several("point"), several("exclude"), init, scribbles, markups, frame),
        Entry.of(truth) if truth else None,
    )
