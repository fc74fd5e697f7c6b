"""Pairing scans with their labels by name, in the layouts that people use."""

import json
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from priorseg.errors import InputError
from priorseg.io.files import ending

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
    channels: list[Path]
    labels: Path


def pair_files(images: Path, labels: Path) -> tuple[list[Pair], list[Path]]:
    """The pairs under two folders, and the scans that have no labels.

    Raises one InputError that names every label file with no scan, or with a choice of them.
    """
    label_files = _files(labels, images)
    scan_files = [path for path in _files(images, labels) if images != labels or not _is_label_name(path)]
    if images == labels:
        label_files = [path for path in label_files if _is_label_name(path)]
    # From the strictest reading of a name to the loosest; the first that finds a scan decides.
    readings = _exact, _without_channel, _without_role, _bids_entities
    indexes: list[dict[str, list[Path]]] = [defaultdict(list) for _ in readings]
    for path in scan_files:
        for reading, index in zip(readings, indexes, strict=True):
            index[reading(_name(path, images))].append(path)

    pairs, faults, used = [], [], {}  # type: list[Pair], list[str], dict[Path, Path]
    for path in label_files:
        name = _name(path, labels)
        keys = name, name, _without_role(name), _bids_entities(name)
        found = next((index[key] for index, key in zip(indexes, keys, strict=True) if key in index), [])
        if not found:
            faults.append(f"{path}: no scan in {images} has a matching name.")
        elif len({_name(each, images) for each in found}) < len(found):
            faults.append(f"{path}: {' and '.join(map(str, found))} all match. Keep one.")
        elif used.setdefault(found[0], path) != path:
            faults.append(
                f"{path}: {used[found[0]]} labels the same scan. Keep one file with all the labels."
            )
        else:
            used |= dict.fromkeys(found, path)
            pairs.append(Pair(str(path.relative_to(labels)), _subject(name), found, path))
    if faults or not pairs:
        raise InputError("\n".join([f"Cannot pair the labels in {labels} with scans.", *faults]))
    return pairs, [path for path in scan_files if path not in used]


def label_names(images: Path) -> dict[int, str]:
    """The names in the ``dataset.json`` of a Decathlon or nnU-Net folder, if one lies beside ``images``."""
    path = images.resolve().parent / "dataset.json"
    try:
        listed = json.loads(path.read_bytes()).get("labels", {}) if path.is_file() else {}
        # The Decathlon maps values to names, and nnU-Net names to values or to regions of several.
        pairs = [(key, value) if key.isdigit() else (value, key) for key, value in listed.items()]
        return {int(label): str(name) for label, name in pairs if not isinstance(label, list)}
    except (ValueError, AttributeError, TypeError) as error:
        raise InputError(
            f"Cannot read the label names in {path} ({error}). Mend it, or pass --label."
        ) from error


def _files(folder: Path, other: Path) -> list[Path]:
    """The images under ``folder``, less hidden ones and those of an ``other`` folder within it."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Check the path.")
    nested = other.resolve() if folder.resolve() in other.resolve().parents else None
    return [
        path
        for path in sorted(folder.rglob("*"))
        if ending(path)
        and not any(part.startswith(".") or part == "derivatives" for part in path.relative_to(folder).parts)
        and nested not in path.parent.resolve().joinpath(path.name).parents
    ]


def _name(path: Path, folder: Path) -> str:
    """A file's path within its folder, less the ending. BIDS names say everything without their folders."""
    name = path.relative_to(folder).as_posix()[: -len(ending(path))].casefold()
    return name.rpartition("/")[2] if _SUBJECT.match(path.name.casefold()) else name


def _is_label_name(path: Path) -> bool:
    return any(
        word.startswith(("seg", "dseg", "label", "mask", "gt", "truth"))
        for word in _ROLE.findall(path.name.casefold())
    )


def _exact(name: str) -> str:
    return name


def _without_channel(name: str) -> str:
    return match[1] if (match := _CHANNEL.fullmatch(name)) else name


def _without_role(name: str) -> str:
    return re.sub(r"[\W_]+", "_", _ROLE.sub("", _BIDS_LABEL_ENTITY.sub("", name))).strip("_")


def _bids_entities(name: str) -> str:
    """Without the suffix, so that all of a session's contrasts match its label file, as channels."""
    parts = _BIDS_LABEL_ENTITY.sub("", name).split("_")
    return "_".join(part for part in parts if "-" in part) if _SUBJECT.match(name) else name


def _subject(name: str) -> str:
    if match := _SUBJECT.search(name):
        return match[0]
    return name.partition("/")[0] if "/" in name else _VISIT.sub("", _without_role(name))
