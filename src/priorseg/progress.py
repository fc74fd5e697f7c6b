"""The one callback behind progress bars, live previews and cancelling."""

from collections.abc import Callable
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Step:
    """What a ``progress`` callback receives: the stage at work and the share of the job done, 0 to 1."""

    stage: str
    fraction: float


Progress = Callable[[Step], object]


def silent(step: Step) -> None:
    """The callback for callers who do not listen."""


def portion(progress: Progress, start: float, end: float) -> Progress:
    """Return the callback for a part of a job that runs from ``start`` to ``end`` of the whole."""
    return lambda step: progress(replace(step, fraction=start + (end - start) * step.fraction))
