"""Training cases, which are read when they are needed and not kept."""

from __future__ import annotations

import math
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from priorseg.choices import Choice, Wanted, check_found, chosen, every_structure, parse_choices
from priorseg.datasets.pairs import label_names, pair_files
from priorseg.datasets.sources import Source, channels, segments_of
from priorseg.errors import InputError
from priorseg.image.image import Image
from priorseg.io.options import Options
from priorseg.learned.data.preprocessing import Preprocessing, Scan
from priorseg.parallel import map_threads
from priorseg.progress import Progress, Step
from priorseg.segments import Segment, Segments

MOST_STRUCTURES = 64
_MOST_PRELOADED_BYTES = 2**31


class LoadedCase(NamedTuple):
    """Channels, and labels on the first one's grid. Unless ``complete``, a structure may lack its label."""

    images: list[Image]
    labels: Image
    complete: bool

    def preprocessed(self, preprocessing: Preprocessing) -> tuple[Scan, np.ndarray]:
        scan = preprocessing.apply(self.images)
        return scan, scan.transform.forward(self.labels.array, fill=0)


@dataclass(frozen=True)
class Case:
    """A scan and its labels. ``name`` is for messages only; scans of one ``subject`` share a fold."""

    name: str
    subject: str
    scan: Source | Sequence[Source]
    labels: Source
    options: Options = field(default_factory=Options)
    names: Mapping[int, str] = field(default_factory=dict)  # that its data set gives to label values
    choices: Sequence[Choice] = ()
    allow_overlap: bool = False

    @classmethod
    def of(cls, pair: Any, number: int, options: Options) -> Case:
        if isinstance(pair, Case):
            return pair
        if not isinstance(pair, Sequence) or isinstance(pair, str) or len(pair) != 2:
            raise InputError(
                f"Expected each training case to be a pair (scan, labels), and case {number} is not."
            )
        name = Path(pair[1]).name if isinstance(pair[1], str | PathLike) else f"case {number}"
        return cls(name, str(number), pair[0], pair[1], options)

    def segments(self) -> Segments:
        return segments_of(self.labels, self.options)

    def load(self) -> LoadedCase:
        images = channels(self.scan, self.options)
        segments = chosen(self.segments(), self.choices)
        if len(segments.items) > MOST_STRUCTURES:
            raise InputError(
                f"It holds more than {MOST_STRUCTURES} labels. Check that it is no scan, or name the labels."
            )
        labels = segments.flattened(images[0].grid, self.allow_overlap)
        return LoadedCase(images, labels, complete=not segments.selective)


def cases_in(images: Path, labels: Path, options: Options, named: bool = True) -> list[Case]:
    """The cases in two folders, ``named`` by any dataset.json. A warning lists scans with no labels."""
    pairs, unlabelled = pair_files(images, labels, options.series)
    if unlabelled:
        warnings.warn(f"No labels, so left out: {', '.join(each.name for each in unlabelled)}", stacklevel=3)
    names = label_names(images) if named else {}
    return [Case(*pair, options, names) for pair in pairs]


def preloaded(cases: Sequence[Case], progress: Progress) -> list[Case]:
    """The cases with their files decoded, for work that reads them often. Those beyond 2 GiB stay on disk."""
    kept = list(cases)
    room = _MOST_PRELOADED_BYTES
    for number, case in enumerate(cases):
        if room <= 0:
            break
        progress(Step("reading the cases", number / len(cases)))
        with suppress(InputError):  # the fingerprint names every faulty case at once
            images = channels(case.scan, case.options)
            kept[number] = replace(case, scan=images, labels=case.segments())
            room -= sum(each.array.nbytes for each in images) + math.prod(images[0].grid.shape)
    return kept


def gather(
    cases: Sequence[Case], wanted: Wanted | None, allow_overlap: bool
) -> tuple[list[Case], dict[int, str] | None]:
    """The cases, agreed on one value for each structure, and the names of those that were asked for."""

    def listed(case: Case) -> list[Segment] | None:
        with suppress(InputError):  # the fingerprint names every faulty case at once
            items = case.segments().items[: None if choices else MOST_STRUCTURES + 1]
            return [each._replace(draw=lambda _: None) for each in items]
        return None

    choices = None if wanted is None else parse_choices(wanted)
    files = [each for each in map_threads(listed, cases) if each is not None]
    if choices and cases and len(files) == len(cases):
        check_found(choices, files, "No training case holds")
    stated = cases[0].names if cases else {}
    found = [each._replace(name=stated.get(each.value, each.name)) for each in every_structure(files)]
    names = {each.value: each.name for each in found}
    # A structure that is chosen by value alone keeps the name that the files give it.
    choices = choices and [each._replace(name=each.name or names.get(each.value, "")) for each in choices]
    agreed = [replace(case, choices=choices or found, allow_overlap=allow_overlap) for case in cases]
    return agreed, {each.value: str(each) for each in choices} if choices else None
