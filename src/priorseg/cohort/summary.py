"""What a batch writes about all its cases: the table, the page, and the key to anonymous numbers."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from priorseg.cohort.ledger import Ledger
from priorseg.cohort.rows import Row
from priorseg.cohort.table import columns_for, is_table, write_table
from priorseg.cohort.tasks import Task
from priorseg.io.atomic import all_or_none, replacing
from priorseg.io.receipts import Receipts
from priorseg.report.page import Card, is_page, write_page

_TABLE, _PAGE, _KEY = "results.csv", "report.html", "case_numbers.txt"
_WAITING = [{"status": "waiting", "reason": "The run was stopped. Run it again."}]


class Summary:
    def __init__(self, ledger: Ledger, anonymous: bool, overwrite: bool) -> None:
        self._ledger, self._anonymous, self._overwrite = ledger, anonymous, overwrite
        self._receipts = Receipts(ledger.folder, ledger.private / "receipts", _looks_own)
        self._errors = ledger.private / "errors.txt"
        self.paths = [ledger.folder / name for name in (_TABLE, _PAGE, *[_KEY] * anonymous)]

    def check(self) -> None:
        self._receipts.check(self.paths, self._overwrite)

    def write(self, tasks: Sequence[Task], done: Mapping[str, list[Row]]) -> list[Row]:
        """Write the files, and return the table's rows."""
        folder, results = self._ledger.folder, [done.get(task.case, _WAITING) for task in tasks]
        in_pixels = any("voxels" in row and row["volume_ml"] is None for rows in results for row in rows)
        columns = columns_for(any(task.truth for task in tasks), in_pixels)
        cards = []
        for number, (task, rows) in enumerate(zip(tasks, results, strict=True), 1):
            name = f"case {number:0{len(str(len(tasks)))}}" if self._anonymous else task.case
            shown = [
                {key: row.get(key) for key in columns} | {"case": name} for row in map(self._shown, rows)
            ]
            cards.append(Card(name, shown, self._ledger.picture(task.case) if shown[0]["label"] else None))
        table = [row for card in cards for row in card.rows]
        with all_or_none():
            if self._anonymous:
                cases = list(zip((card.name for card in cards), tasks, results, strict=True))
                _write_lines(folder / _KEY, (f"{name}: {task.case}" for name, task, _ in cases))
                errors = ((name, rows[0].get("private", {}).get("reason")) for name, _, rows in cases)
                _write_lines(self._errors, (f"{name}: {error}" for name, error in errors if error))
            write_table(folder / _TABLE, table)
            write_page(folder / _PAGE, cards)
            self.check()  # someone may have annotated the table during the run
            self._receipts.note(self.paths)
        return table

    def _shown(self, row: Row) -> Row:
        private = row.get("private", {})
        if not self._anonymous:
            return row | private
        hint = f" See {self._errors.relative_to(self._ledger.folder).as_posix()}."
        return row | {"reason": row["reason"] + hint} if "reason" in private else row


def _write_lines(path: Path, lines: Iterable[str]) -> None:
    with replacing(path) as file:
        file.writelines(f"{line}\n".encode(errors="replace") for line in lines)


def _looks_own(path: Path) -> bool:
    if path.name == _KEY:
        return path.read_bytes().startswith(b"case ") and (path.parent / _TABLE).exists()
    return is_table(path) if path.name == _TABLE else is_page(path)
