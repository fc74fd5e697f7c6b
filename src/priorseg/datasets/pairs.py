"""Pairing scans with their labels by name or by series, in the layouts that people use."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from priorseg.datasets.catalogue import Entry, case_name, catalogue
from priorseg.errors import InputError
from priorseg.io.names import folded

_CHANNEL = re.compile(r"(.+)_\d{4}")  # nnU-Net's case_0000
_SUBJECT = re.compile(r"(?<![a-z0-9])sub-[a-z0-9]+")
# What follows a subject's name when it has several scans.
_VISIT = re.compile(r"[_-](ed|es|(frame|ses|run|visit|slice|phase|tp)[_-]?\d+)$")
# Words that say what a file is, and not whose.
_ROLE = re.compile(
    r"(?<![a-z])(segmentations?|seg|dseg|labels?|masks?|gt|truth|manual|images?|imaging|img|scan|volume)(?![a-z])"
)
_BIDS_LABEL_ENTITY = re.compile(r"_(label|desc|seg|space)-[a-z0-9]+")


class Pair(NamedTuple):
    name: str
    subject: str
    channels: list[Entry]
    labels: Entry


def pair_files(images: Path, labels: Path, series: str | int | None = None) -> tuple[list[Pair], list[Entry]]:
    """The pairs under two folders, and the scans that have no labels.

    A SEG or an RTSTRUCT goes with the series that it refers to, and other masks go by name. Raises one
    InputError that names every label file with no scan, or with a choice of them.
    """
    scans, masks = _scans_and_masks(images, labels)
    scans = [each for each in scans if series is None or not each.stack or each.stack.answers_to(series)]
    # The slices of a series may also have a mask each.
    slices = [Entry.of(path, images) for each in scans if len(each.files) > 1 for path in each.files]
    names = {scan.name for scan in scans}
    named_like = scans_by_name([*scans, *(each for each in slices if each.name not in names)])

    pairs, faults, used = [], [], {}  # type: list[Pair], list[str], dict[str, Entry]
    for mask in masks:
        name, named = _name(mask), named_like(mask)
        outlined = [each for each in scans if each.stack and each.stack.uid in (mask.outlines or ())]
        outlined = [each for each in outlined if len(each.files) > 1] or outlined
        found = [each for each in outlined if each in named] or outlined or named
        if not found:
            cause = "is the series that it refers to, or has" if mask.outlines else "has"
            faults.append(f"{mask.path}: no scan in {images} {cause} a matching name.")
        elif len(found) > (1 if outlined else len(set(map(_name, found)))):
            faults.append(
                f"{mask.path}: {' and '.join(str(each.path) for each in found)} all match. Keep one."
            )
        elif used.setdefault(found[0].name, mask) is not mask:
            other = used[found[0].name].path
            faults.append(f"{mask.path}: {other} labels the same scan. Keep one file with all the labels.")
        else:
            used |= {each.name: mask for each in found}
            subject = _subject(_name(found[0]) if outlined else name)
            pairs.append(Pair(str(mask.path.relative_to(labels)), subject, found, mask))
    if faults or not pairs:
        raise InputError("\n".join([f"Cannot pair the labels in {labels} with scans.", *faults]))
    taken = {path for pair in pairs for each in pair.channels for path in each.paths}
    return pairs, [each for each in scans if taken.isdisjoint(each.paths)]


def scans_by_name(scans: Sequence[Entry]) -> Callable[[Entry], list[Entry]]:
    """What finds a mask's scans. Names are read ever more loosely, until a reading finds some."""
    # How a scan's name is read, and how a mask's.
    readings: list[tuple[Callable[[str], str], Callable[[str], str]]] = [
        (str, str),
        (_without_channel, str),
        (_without_role, _without_role),
        (_bids_entities, _bids_entities),
        (lambda name: _without_role(_without_channel(name)), _without_role),
    ]
    index = defaultdict(list)
    for (level, (reading, _)), scan in product(enumerate(readings), scans):
        index[level, reading(_name(scan))].append(scan)

    def named_like(mask: Entry) -> list[Entry]:
        keys = ((level, reading(_name(mask))) for level, (_, reading) in enumerate(readings))
        return next((index[key] for key in keys if key in index), [])

    return named_like


def masks_by_case(folder: Path, scans: Sequence[Entry] = ()) -> dict[str, Entry]:
    """The folder's masks. A SEG or an RTSTRUCT goes by the name of its series, in ``scans`` or beside it."""
    entries = catalogue(folder)
    series = {each.stack.uid: each.name for each in [*entries, *scans] if each.stack}
    if any(each.outlines is not None for each in entries):
        entries = [each for each in entries if not each.stack]
    found: dict[str, Entry] = {}
    for entry in entries:
        case = case_name(next((series[uid] for uid in entry.outlines or () if uid in series), entry.name))
        case = normalize("NFC", case)
        if found.setdefault(case, entry) is not entry:
            raise InputError(
                f"{found[case].path} and {entry.path} are both case {case}. Move one of them away."
            )
    if not found:
        raise InputError(f"{folder} holds no masks in a format that priorseg reads. Check the path.")
    return found


def masks_for(scans: Sequence[Entry], folder: Path) -> list[Entry | None]:
    """Each scan's mask in ``folder``: that of its series or its name, or the only one with a like name."""
    masks, named_like, similar = masks_by_case(folder, scans), scans_by_name(scans), defaultdict(list)
    for case, mask in masks.items():
        if len(found := named_like(replace(mask, name=case))) == 1:
            similar[found[0].name].append(mask)
    only = {name: found[0] for name, found in similar.items() if len(found) == 1}
    paired = [masks.get(normalize("NFC", scan.name)) or only.get(scan.name) for scan in scans]
    if not any(paired):
        raise InputError(f"No mask in {folder} has the name of a scan, or refers to one. Check the path.")
    return paired


def _scans_and_masks(images: Path, labels: Path) -> tuple[list[Entry], list[Entry]]:
    scans = catalogue(images, [labels])
    if images.resolve() == labels.resolve():
        masks = [each for each in scans if each.outlines is not None or _is_label_name(each)]
        scans = [each for each in scans if not _is_label_name(each)]
    else:
        masks = catalogue(labels, [images])
    if any(each.outlines is not None for each in masks):  # an export, whose series are scans
        masks = [each for each in masks if not each.stack]
    return [each for each in scans if each.outlines is None], masks


def dataset_files(images: Path, labels: Path) -> Iterator[Path]:
    """Every file of a data set, whether or not it has a partner."""
    yield _description(images)
    for folder in images, labels:
        yield from (path for entry in catalogue(folder) for path in entry.files or [entry.path])


def _description(images: Path) -> Path:
    """Where a Decathlon or nnU-Net folder describes itself."""
    return images.resolve().parent / "dataset.json"


def label_names(images: Path) -> dict[int, str]:
    """The names in the ``dataset.json`` of a Decathlon or nnU-Net folder, if one lies beside ``images``."""
    path = _description(images)
    try:
        listed = json.loads(path.read_bytes()).get("labels", {}) if path.is_file() else {}
        # The Decathlon maps values to names, and nnU-Net names to values or to regions of several.
        pairs = [(key, value) if key.isdigit() else (value, key) for key, value in listed.items()]
        return {int(label): str(name) for label, name in pairs if not isinstance(label, list)}
    except (ValueError, AttributeError, TypeError, OverflowError) as error:
        raise InputError(
            f"Cannot read the label names in {path} ({error}). Mend it, or name the labels.", "labels"
        ) from error


def _name(entry: Entry) -> str:
    """BIDS names say everything without their folders."""
    name = folded(entry.name)
    return last if _SUBJECT.match(last := name.rpartition("/")[2]) else name


def _is_label_name(entry: Entry) -> bool:
    return any(
        word.startswith(("seg", "dseg", "label", "mask", "gt", "truth"))
        for word in _ROLE.findall(entry.path.name.casefold())
    )


def _without_channel(name: str) -> str:
    return match[1] if (match := _CHANNEL.fullmatch(name)) else name


def _without_role(name: str) -> str:
    return re.sub(r"[\W_]+", "_", _ROLE.sub("", _BIDS_LABEL_ENTITY.sub("", name))).strip("_")


def _bids_entities(name: str) -> str:
    """Without the suffix, so that all of a session's contrasts match its label file, as channels."""
    parts = _BIDS_LABEL_ENTITY.sub("", name).split("_")
    return "_".join(part for part in parts if "-" in part) if _SUBJECT.match(name.casefold()) else name


def channel_group(name: str) -> str:
    """What the names of one scan's channels share, in the nnU-Net or the BIDS layout."""
    last = name.rpartition("/")[2]
    return _bids_entities(last) if _SUBJECT.match(last.casefold()) else _without_channel(name)


def _subject(name: str) -> str:
    if match := _SUBJECT.search(name):
        return match[0]
    return name.partition("/")[0] if "/" in name else _VISIT.sub("", _without_role(name))
