"""Pairing scans with their labels by name or by series, in the layouts that people use."""

import json
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from priorseg.errors import InputError
from priorseg.io.catalogue import Entry, catalogue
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
    # From the strictest reading of a name to the loosest; the first that finds a scan decides.
    readings = _exact, _without_channel, without_role, _bids_entities
    indexes: list[dict[str, list[Entry]]] = [defaultdict(list) for _ in readings]
    names = {scan.name for scan in scans}
    for scan in [*scans, *(each for each in slices if each.name not in names)]:
        for reading, index in zip(readings, indexes, strict=True):
            index[reading(_name(scan))].append(scan)

    pairs, faults, used = [], [], {}  # type: list[Pair], list[str], dict[str, Entry]
    for mask in masks:
        name = _name(mask)
        keys = name, name, without_role(name), _bids_entities(name)
        named = next((index[key] for index, key in zip(indexes, keys, strict=True) if key in index), [])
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


def dataset_file(images: Path) -> Path:
    """Where a Decathlon or nnU-Net folder describes itself."""
    return images.resolve().parent / "dataset.json"


def label_names(images: Path) -> dict[int, str]:
    """The names in the ``dataset.json`` of a Decathlon or nnU-Net folder, if one lies beside ``images``."""
    path = dataset_file(images)
    try:
        listed = json.loads(path.read_bytes()).get("labels", {}) if path.is_file() else {}
        # The Decathlon maps values to names, and nnU-Net names to values or to regions of several.
        pairs = [(key, value) if key.isdigit() else (value, key) for key, value in listed.items()]
        return {int(label): str(name) for label, name in pairs if not isinstance(label, list)}
    except (ValueError, AttributeError, TypeError) as error:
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


def _exact(name: str) -> str:
    return name


def _without_channel(name: str) -> str:
    return match[1] if (match := _CHANNEL.fullmatch(name)) else name


def without_role(name: str) -> str:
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
    return name.partition("/")[0] if "/" in name else _VISIT.sub("", without_role(name))
