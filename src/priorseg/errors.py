"""The exceptions that priorseg raises on purpose."""


class InputError(ValueError):
    """The input cannot be used. The message names the cause and the next step."""


class Cancelled(Exception):
    """Raise this from a ``progress`` callback to stop the work."""
