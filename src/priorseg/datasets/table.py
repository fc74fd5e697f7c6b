"""Tables, as spreadsheets save them."""

import csv
import io
import logging
import re
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher
from itertools import product
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from priorseg.errors import InputError

Rows = list[tuple[int, list[str]]]


def read_table(path: Path, columns: Sequence[str], synonyms: Mapping[str, str]) -> tuple[list[str], Rows]:
    """The header, which is the first row to have the first of ``columns``, and the numbered rows below it."""
    encodings = ["utf_8", "utf_16", "cp1252"]
    text = str(from_bytes(path.read_bytes(), cp_isolation=encodings, threshold=1).best())
    tables = []
    for delimiter in ",;\t":
        rows = [
            (number, [cell.strip() for cell in row]) for number, row in enumerate(_reader(text, delimiter), 1)
        ]
        for number, row in rows:
            if columns[0] in (header := _header(row, synonyms)):
                tables.append((header, [each for each in rows[number:] if any(each[1])], delimiter))
                break
    if not tables:
        raise InputError(
            f"It has no column named {columns[0]}. Give a folder, or a CSV table with that column."
        )
    header, rows, delimiter = max(tables, key=lambda table: len(table[0]))
    _check_quotes(text, delimiter)
    for name in columns:
        if header.count(name) > 1:
            raise InputError(f"It has two columns named {name}. Keep one.")
    _check_unused(header, rows, columns, synonyms)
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


def _check_unused(header: list[str], rows: Rows, known: Sequence[str], synonyms: Mapping[str, str]) -> None:
    """Refuse a filled column whose name is nearly one of ours, and say which others are passed over."""
    filled = {place for _, row in rows for place, cell in enumerate(row) if cell}
    unused = [name for place, name in enumerate(header) if name not in known and place in filled]
    plurals = [name for name, meant in synonyms.items() if name.startswith(meant)]
    for name, meant in product(unused, (*known, *plurals)):
        if _resembles(re.sub(r"[\W\d_]", "", name), meant):
            raise InputError(
                f"It has a column named {name}, which looks like {synonyms.get(meant, meant)}. "
                "Use that name, with | between several values, or a name that is clearly another."
            )
    if unused:
        names = ", ".join(name or "one with no name" for name in unused)
        logging.getLogger(__name__).warning("These columns of the table are not used: %s", names)


def _resembles(name: str, other: str) -> bool:
    """Whether one slip of the hand could make one of the other."""
    is_close = abs(len(name) - len(other)) <= 1 and SequenceMatcher(None, name, other).ratio() >= 0.8
    return is_close or (sorted(name) == sorted(other) and name[0] == other[0])


def _header(row: list[str], synonyms: Mapping[str, str]) -> list[str]:
    """A synonym counts only where the proper name is not used, and only once."""
    names = [cell.casefold() for cell in row]
    for synonym, name in synonyms.items():
        if synonym in names and name not in names:
            names[names.index(synonym)] = name
    return names
