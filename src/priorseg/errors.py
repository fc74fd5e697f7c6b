"""The exceptions that priorseg raises on purpose, and what a user is told of others."""

import warnings
from collections.abc import Callable
from typing import Any


class InputError(ValueError):
    """The input cannot be used. The message names the cause and the next step.

    ``option`` is the keyword argument that takes that step, so that a front end can name its own control.
    """

    def __init__(self, message: str, option: str = "") -> None:
        super().__init__(message)
        self.option = option

    def naming(self, control: Callable[[str], str]) -> str:
        """The message, with a front end's name for ``option`` at the end of its first line."""
        first, newline, rest = str(self).partition("\n")
        text = first.rstrip(".:")
        return (
            f"{text} ({control(self.option)}){first[len(text) :]}{newline}{rest}"
            if self.option
            else str(self)
        )


class Cancelled(Exception):
    """Raise this from a ``progress`` callback to stop the work."""


class NeedsChoice(InputError):
    """A file can be read once ``question`` is answered. ``choices`` maps answers to values of ``option``."""

    def __init__(
        self, message: str, question: str = "", option: str = "", choices: dict[str, Any] | None = None
    ) -> None:
        super().__init__(message, option)
        self.question, self.choices = question, choices or {}


def cannot_use(error: OSError) -> str:
    """What to tell a user about a refusal of the system."""
    return (
        f"Cannot use {error.filename or 'a file'}: {error.strerror or error}. Check the path and its rights."
    )


def ignore_dicom_warnings() -> None:
    """For a process of our own. They are about padding and character sets, and quote paths and attributes."""
    warnings.filterwarnings("ignore", module="pydicom|highdicom")
