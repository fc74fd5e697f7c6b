"""A table of scans and prompts, as spreadsheets save it."""

import csv
import io
import logging
import re
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import product
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from priorseg.cohort.rows import Refusal
from priorseg.cohort.tasks import Task, case_name, named_apart
from priorseg.errors import InputError
from priorseg.io.catalogue import Entry
from priorseg.io.files import explained
from priorseg.io.options import Options
from priorseg.io.typed import TypedPrompts

_SYNONYMS = {"image": "scan", "path": "scan", "file": "scan", "points": "point", "boxes": "box", "id": "case"}
_PLURALS = "points", "boxes"
_COLUMNS = (
    "case",
    "box",
    "point",
    "exclude",
    "frame",
    "init",
    "scribbles",
    "markups",
    "truth",
    "series",
    "volume",
)


def tasks_listed(path: Path, options: Options) -> list[Task]:
    """A task for each row that is not empty. Paths count from the table's own folder."""
    with explained(path):
        text = str(
            from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
        )
        header, rows = _table(text)
        _check_unused(header, [cells for _, cells in rows])
        tasks = [_task_or_fault(header, cells, number, path.parent, options) for number, cells in rows]
        if not tasks:
            raise InputError("It lists no scans. Add a row for each.")
        if all(isinstance(task.fault, Refusal) for task in tasks):
            raise InputError(str(tasks[0].fault))
        return named_apart(tasks)


def _table(text: str) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """The header, which is the first row to have a scan column, and the numbered rows below it."""
    tables = []
    for delimiter in ",;\t":
        rows = [
            (number, [cell.strip() for cell in row]) for number, row in enumerate(_reader(text, delimiter), 1)
        ]
        for number, row in rows:
            if "scan" in (header := _header(row)):
                tables.append((header, [each for each in rows[number:] if any(each[1])], delimiter))
                break
    if not tables:
        raise InputError(
            "It has no column named scan. Give a folder of scans, or a CSV table with that column."
        )
    header, rows, delimiter = max(tables, key=lambda table: len(table[0]))
    _check_quotes(text, delimiter)
    for name in "scan", *_COLUMNS:
        if header.count(name) > 1:
            raise InputError(f"It has two columns named {name}. Keep one.")
    return header, rows


def _reader(text: str, delimiter: str, strict: bool = False) -> Any:
    return csv.reader(
        io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=strict
    )


def _check_quotes(text: str, delimiter: str) -> None:
    """A quote that is never closed would swallow the rows below it."""
    reader, lines, start = _reader(text, delimiter), io.StringIO(text, newline="").readlines(), 0
    for number, _ in enumerate(reader, 1):
        if reader.line_num > start + 1:
            try:
                list(_reader("".join(lines[start : reader.line_num]), delimiter, strict=True))
            except csv.Error:
                raise InputError(f"Row {number} opens a quote and does not close it. Close it.") from None
        start = reader.line_num


def _check_unused(header: list[str], rows: list[list[str]]) -> None:
    """Refuse a filled column whose name is nearly one of ours, and say which others are passed over."""
    known, filled = ("scan", *_COLUMNS), {place for row in rows for place, cell in enumerate(row) if cell}
    unused = [name for place, name in enumerate(header) if name not in known and place in filled]
    for name, meant in product(unused, (*known, *_PLURALS)):
        if _resembles(re.sub(r"[\W\d_]", "", name), meant):
            raise InputError(
                f"It has a column named {name}, which looks like {_SYNONYMS.get(meant, meant)}. "
                "Use that name, with | between several values, or a name that is clearly another."
            )
    if unused:
        names = ", ".join(name or "one with no name" for name in unused)
        logging.getLogger(__name__).warning("These columns of the table are not used: %s", names)


def _resembles(name: str, other: str) -> bool:
    """Whether one slip of the hand could make one of the other."""
    is_close = abs(len(name) - len(other)) <= 1 and SequenceMatcher(None, name, other).ratio() >= 0.8
    return is_close or (sorted(name) == sorted(other) and name[0] == other[0])


def _header(row: list[str]) -> list[str]:
    """A synonym counts only where the proper name is not used, and only once."""
    names = [cell.casefold() for cell in row]
    for synonym, name in _SYNONYMS.items():
        if synonym in names and name not in names:
            names[names.index(synonym)] = name
    return names


def _task_or_fault(header: list[str], cells: list[str], number: int, folder: Path, options: Options) -> Task:
    try:
        return _task(header, cells, number, folder, options)
    except (OSError, ValueError) as error:
        row = dict(zip(header, cells, strict=False))
        name = case_name(row.get("case") or f"row {number}")
        return Task(name, [Entry(name, Path(name))], options, fault=error)


def _task(header: list[str], cells: list[str], number: int, folder: Path, options: Options) -> Task:
    row = dict.fromkeys(("scan", *_COLUMNS), "") | dict(zip(header, cells, strict=False))
    # A column of whole numbers with gaps is often saved as decimals.
    row |= {column: re.sub(r"^(\d+)[.,]0+$", r"\1", row[column]) for column in ("series", "volume")}
    frame: Any = row["frame"].lower() or None
    faults = {
        "has more cells than the header. Put quotes around coordinates": any(cells[len(header) :]),
        "names no scan. Fill it in, or remove the row": not row["scan"].strip("| "),
        "has a character that no path can hold. Remove it": any(
            "\0" in row[each] for each in ("scan", *_COLUMNS)
        ),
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
