"""Training cases, which are read when they are needed and not kept."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from priorseg.errors import InputError
from priorseg.image.image import Image
from priorseg.image.shear import straightened
from priorseg.io.choices import Choice, Wanted, check_found, chosen, every_structure, parse_choices
from priorseg.io.options import Options
from priorseg.io.segments import Segment
from priorseg.io.sources import Source, channels, segments_of
from priorseg.parallel import map_threads

MOST_STRUCTURES = 64


class Loaded(NamedTuple):
    """Channels and labels on one grid. Unless ``complete``, a structure with no label may yet be there."""

    images: list[Image]
    labels: Image
    complete: bool


@dataclass(frozen=True)
class Case:
    """A scan and its labels. ``name`` is for messages only; scans of one ``subject`` share a fold."""

    name: str
    subject: str
    scan: Source | Sequence[Source]
    labels: Source
    options: Options = field(default_factory=Options)
    choices: Sequence[Choice] = ()
    allow_overlap: bool = False

    @classmethod
    def of(cls, pair: Any, number: int) -> Case:
        if isinstance(pair, Case):
            return pair
        if not isinstance(pair, Sequence) or isinstance(pair, str) or len(pair) != 2:
            raise InputError(
                f"Expected each training case to be a pair (scan, labels), and case {number} is not."
            )
        name = Path(pair[1]).name if isinstance(pair[1], str | PathLike) else f"case {number}"
        return cls(name, str(number), *pair)

    def load(self) -> Loaded:
        images, segments = channels(self.scan, self.options), segments_of(self.labels, self.options)
        if len(chosen(segments, self.choices).items) > MOST_STRUCTURES:
            raise InputError(
                f"It holds more than {MOST_STRUCTURES} labels. Check that it is no scan, or name the labels."
            )
        labels = chosen(segments, self.choices).flattened(images[0].grid, self.allow_overlap)
        return Loaded(list(map(straightened, images)), straightened(labels, 0), not segments.selective)


def gather(
    pairs: Iterable[Any], wanted: Wanted | None, allow_overlap: bool
) -> tuple[list[Case], dict[int, str] | None]:
    """The cases, agreed on one value for each structure, and the names of those that were asked for."""
    cases = [Case.of(pair, number) for number, pair in enumerate(pairs, 1)]

    def listed(case: Case) -> list[Segment] | None:
        with suppress(InputError):  # the survey names every faulty case at once
            items = segments_of(case.labels, case.options).items[: None if choices else MOST_STRUCTURES + 1]
            return [each._replace(draw=lambda _: None) for each in items]
        return None

    choices = None if wanted is None else parse_choices(wanted)
    files = [each for each in map_threads(listed, cases) if each is not None]
    if choices and cases and len(files) == len(cases):
        check_found(choices, files, "No training case holds")
    found = every_structure(files)
    names = {each.value: each.name for each in found}
    # A structure that is chosen by value alone keeps the name that the files give it.
    choices = choices and [each._replace(name=each.name or names.get(each.value, "")) for each in choices]
    cases = [replace(case, choices=choices or found, allow_overlap=allow_overlap) for case in cases]
    return cases, {each.value: str(each) for each in choices} if choices else None
