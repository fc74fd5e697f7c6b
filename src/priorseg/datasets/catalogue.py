"""Listing the scans and masks under a folder: each file, and each DICOM series as one."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from priorseg.errors import InputError
from priorseg.image.image import Image
from priorseg.io.files import READERS, ending, files_of, load
from priorseg.io.formats.voxels import partner
from priorseg.io.options import Options
from priorseg.io.walk import files_listed
from priorseg.segments import Segments

if TYPE_CHECKING:
    from priorseg.io.formats.dicom.stacks import Stack

_LONGEST_NAME_BYTES = 200
_DEVICE = re.compile(r"(?i)^(con|prn|aux|nul|com\d|lpt\d)(?=\.|$)")  # names that Windows keeps for itself
_NEVER_DICOM = (".json", ".csv", ".txt", ".html", ".raw", ".psm", ".stl", ".bval", ".bvec", ".tsv")


@dataclass(frozen=True)
class Entry:
    """A scan or a mask. ``name`` is its path within the folder, less the ending, and never a DICOM tag.

    A series has its ``files`` and its ``stack``, and ``path`` is their folder. A SEG or an RTSTRUCT has
    ``outlines``, the UIDs of the series that it refers to.
    """

    name: str
    path: Path
    files: tuple[Path, ...] = ()
    stack: Stack | None = None
    outlines: tuple[str, ...] | None = None

    @classmethod
    def of(cls, path: Path, folder: Path | None = None) -> Entry:
        name = (
            path.relative_to(folder).as_posix()
            if folder
            else path.resolve().name
            if os.path.isdir(path)  # noqa: PTH112 (it never raises)
            else path.name
        )
        return cls(name[: len(name) - len(ending(path))], path)

    @property
    def paths(self) -> Sequence[Path]:
        """Every file that it is read from."""
        return self.files or files_of(self.path)

    def load(self, options: Options) -> Image | Segments:
        return load(self.path, options, self.files)


def catalogue(folder: Path, without: Iterable[Path] = ()) -> list[Entry]:
    """What lies under ``folder``, by name. BIDS derivatives and the folders ``without`` are left out."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Check the path.")
    entries, unknown = [], []
    for path in files_listed(folder, without):
        if ending(path) in READERS and not ending(path).endswith(".dcm"):
            entries.append(Entry.of(path, folder))
        elif path.suffix.lower() not in _NEVER_DICOM and not partner(path, ".hdr"):
            unknown.append(path)
    return sorted(
        [*entries, *(_dicom_entries(unknown, folder) if unknown else ())], key=lambda entry: entry.name
    )


def case_name(name: str) -> str:
    """A name that any file system takes, however deep the entry lies. BIDS names need no folders."""
    last = name.rpartition("/")[2]
    flat = re.sub(r'[\x00-\x1f/\\:*?"<>|]', "_", last if last.startswith("sub-") else name).lstrip(".")
    flat = _DEVICE.sub(r"\1_", flat)
    return flat.encode(errors="replace")[-_LONGEST_NAME_BYTES:].decode(errors="ignore") or "case"


def _dicom_entries(paths: list[Path], folder: Path) -> Iterator[Entry]:
    series: dict[str, list[tuple[Stack, set[int], list[Path]]]] = {}
    # A folder at a time, so that only one folder's headers are ever in memory.
    for _, neighbours in groupby(sorted(paths, key=lambda path: path.parent), lambda path: path.parent):
        others, stacks = _sorted_out(neighbours, folder)
        yield from others
        for stack, places, files in stacks:
            known = series.setdefault(stack.uid, [])
            # A series may be spread over folders. The same places in two folders are two scans.
            rest = [
                each
                for each in known
                if stack.uid and each[0].takes(stack.frames[0]) and not each[1] & places
            ]
            if rest and rest[0][2][0].parent != files[0].parent:
                rest[0][1].update(places)
                rest[0][2].extend(files)
            else:
                known.append((stack, places, files))
    whole = {tuple(files): stack for known in series.values() for stack, _, files in known}
    homes = {files: Path(os.path.commonpath([path.parent for path in files])) for files in whole}
    sharing = Counter(homes.values())
    for members, stack in whole.items():
        home, name = homes[members], Entry.of(members[0], folder).name
        if sharing[home] == 1 and (len(members) > 1 or not ending(members[0])):
            name = Entry.of(home).name if home == folder else home.relative_to(folder).as_posix()
        yield Entry(name, home if len(members) > 1 else members[0], members, stack)


def _sorted_out(
    paths: Iterable[Path], folder: Path
) -> tuple[list[Entry], list[tuple[Stack, set[int], list[Path]]]]:
    """One folder's label files, and its stacks with the hashed places and the paths of their images."""
    from priorseg.io.formats.dicom.folder import read_headers
    from priorseg.io.formats.dicom.stacks import stacks_of

    headers, faults = read_headers(paths)
    damaged, stacks = list(faults), []
    others = [
        replace(Entry.of(header.path, folder), outlines=tuple(header.referenced_series))
        for header in headers
        if not header.is_scan
    ]
    for stack in stacks_of(header for header in headers if header.is_scan):
        files = list(dict.fromkeys(frame.path for frame in stack.frames))
        places = {hash(frame.position) for frame in stack.frames}
        # A damaged file may belong to any series beside it, and makes each fail when it is read.
        stacks.append((replace(stack, frames=stack.frames[:1]), places, files + damaged * (len(files) > 1)))
    if all(len(files) == 1 for _, _, files in stacks):
        others += [Entry.of(path, folder) for path in damaged]
    return others, stacks
