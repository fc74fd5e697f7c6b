"""The exceptions that priorseg raises on purpose."""

from typing import Any


class InputError(ValueError):
    """The input cannot be used. The message names the cause and the next step."""


class Cancelled(Exception):
    """Raise this from a ``progress`` callback to stop the work."""


class NeedsChoice(InputError):
    """A file can be read once ``question`` is answered. ``choices`` maps answers to values of ``option``."""

    def __init__(
        self, message: str, question: str = "", option: str = "", choices: dict[str, Any] | None = None
    ) -> None:
        super().__init__(message)
        self.question, self.option, self.choices = question, option, choices or {}
