"""The rows of a case.

Text that comes from a file or a path may name a patient, and no filter could tell. So a row keeps it apart,
under "private", and its own cells hold only priorseg's words.
"""

from typing import Any

from priorseg.errors import InputError, cannot_use

Row = dict[str, Any]


class Refusal(InputError):
    """An error whose message quotes nothing."""


def with_private(row: Row, **cells: str) -> Row:
    """The row, with ``cells`` that take the place of its own unless the batch is anonymous."""
    return row | {"private": row.get("private", {}) | cells}


def with_remarks(row: Row, remarks: list[str]) -> Row:
    if not remarks or row["status"] == "failed":
        return row
    reason = f"{row['reason']} Reading its files gave a warning.".strip()
    return with_private(
        row | {"reason": reason}, reason=" ".join([row["reason"], *dict.fromkeys(remarks)]).strip()
    )


def failure(reason: str) -> list[Row]:
    return [{"status": "failed", "reason": reason}]


def failure_of(error: Exception, row: Row | None = None, preface: str = "") -> list[Row]:
    if isinstance(error, InputError):
        text = error.naming("option {}".format)
    elif isinstance(error, OSError):
        text = cannot_use(error)
    else:
        text = f"priorseg met a fault of its own ({type(error).__name__}: {error}). Please report it."
    (failed,) = failure(preface + _cause(error))
    return [with_private((row or {}) | failed, reason=preface + text)]


def _cause(error: Exception) -> str:
    if isinstance(error, Refusal):
        return str(error)
    if isinstance(error, InputError) and error.option:
        return f"It needs the option {error.option}."
    root = error.__cause__ if isinstance(error, InputError) else error
    if isinstance(root, FileNotFoundError):
        return "There is no such file."
    if isinstance(root, PermissionError):
        return "Permission to use a file was denied."
    if isinstance(error, InputError | OSError):
        return "A file is damaged or cannot be used." if root else "Its files or prompts cannot be used."
    return f"priorseg met a fault of its own ({type(error).__name__})."
