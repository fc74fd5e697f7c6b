"""Choosing structures by name or value, across files that number and spell them differently."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import Any, NamedTuple

from priorseg.errors import InputError
from priorseg.segments import Segment, Segments, given, shown

Wanted = Mapping[Any, str] | Iterable[int | str]
"""Values or names, or a mapping from them to new names. Text may list spellings: "Liver,liver_ct=liver"."""


class Choice(NamedTuple):
    """A structure, with the ``value`` and ``name`` that it gets, and the ways in which files may state it.

    ``numbers`` pick segments when no name does: any segment if the user ``insists``, else nameless ones.
    """

    value: int
    name: str
    spellings: frozenset[str]
    numbers: frozenset[int]
    insists: bool = True

    def among(self, segments: Sequence[Segment]) -> list[Segment]:
        named = [each for each in segments if _folded(each.name) in self.spellings]
        return named or [
            each for each in segments if each.value in self.numbers and (self.insists or not each.name)
        ]

    def __str__(self) -> str:
        return shown(self.value, self.name)


def parse_choices(wanted: Wanted) -> list[Choice]:
    """A structure keeps the value that it is chosen by. Those chosen by name take the lowest free values."""
    if isinstance(wanted, Mapping):
        pairs = [(_text(key), str(name)) for key, name in wanted.items()]
    else:
        texts = map(_text, [wanted] if isinstance(wanted, str) else wanted)
        pairs = [text.partition("=")[::2] for text in texts]
    words = [[word.strip() for word in key.split(",") if word.strip()] for key, _ in pairs]
    numbers = [[int(word) for word in row if word.isdecimal()] for row in words]
    values = [row[0] for row in numbers if row]
    if not pairs or not all(words) or 0 in values or len(set(values)) < len(values):
        raise InputError(
            "Expected labels to be names or different whole numbers above 0, such as 5=liver or "
            f'"Liver,liver_ct=liver", got {[key for key, _ in pairs]}.'
        )
    free = (value for value in count(1) if value not in values)
    used = [_folded(text) for (_, name), row in zip(pairs, words, strict=True) for text in {name, *row}]
    choices = []
    for (key, name), row, own in zip(pairs, words, numbers, strict=True):
        # A name may hold a comma, so the whole key is a spelling too.
        spellings = [word for word in [*row, key] if not word.strip().isdecimal()]
        name = given(name.strip()) or ("" if own else key.strip())
        spellings += [name] if name and used.count(_folded(name)) == 1 else []
        value = own[0] if own else next(free)
        choices.append(Choice(value, name, frozenset(map(_folded, spellings)), frozenset(own)))
    return choices


def every_structure(files: Iterable[Sequence[Segment]]) -> list[Choice]:
    """One choice for each name in the files, and for each nameless value that no named segment has."""
    segments = [each for file in files for each in file]
    choices: dict[str | int, Choice] = {}
    for each in sorted(segments, key=lambda each: not each.name):
        taken, key = {choice.value for choice in choices.values()}, _folded(each.name) or each.value
        if key not in choices and (each.name or each.value not in taken):
            unused = (value for value in count(1) if all(value != other.value for other in segments))
            value = (
                next(value for value in unused if value not in taken) if each.value in taken else each.value
            )
            spellings = frozenset([_folded(each.name)] if each.name else [])
            choices[key] = Choice(value, each.name, spellings, frozenset([value]), insists=False)
    return sorted(choices.values(), key=lambda choice: choice.value)


def chosen(segments: Segments, choices: Sequence[Choice]) -> Segments:
    """The chosen segments, under their new values and names."""
    items = (
        each._replace(value=choice.value, name=choice.name or each.name)
        for choice in choices
        for each in choice.among(segments.items)
    )
    return replace(segments, items=tuple(items))


def check_found(choices: Sequence[Choice], files: Sequence[Sequence[Segment]], subject: str) -> None:
    """Refuse a choice that none of the files holds. ``subject`` starts the message, as "No case holds"."""
    missing = [choice for choice in choices if not any(map(choice.among, files))]
    if missing:
        asked = (str(choice) if not choice.numbers else f"label {choice.value}" for choice in missing)
        known = sorted({str(each) for file in files for each in file})[:40]
        raise InputError(f"{subject} {', '.join(asked)}. Choose from: {', '.join(known) or 'nothing'}.")


def _text(key: Any) -> str:
    """A name as it is, and a value in digits. Any other number is left empty, to be refused."""
    return key if isinstance(key, str) else str(int(key)) if key % 1 == 0 < key else ""


def _folded(name: str) -> str:
    return name.strip().casefold()
