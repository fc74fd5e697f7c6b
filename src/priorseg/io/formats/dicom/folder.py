"""Opening the DICOM files of a folder or a zip, and telling a stray file from a damaged slice."""

import io
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from priorseg.errors import InputError
from priorseg.io.formats.dicom.header import LABEL_CLASSES, Header
from priorseg.io.limits import check_archive

_PREAMBLE_BYTES = 132


def read_headers(
    paths: Iterable[Path], content: Callable[[Path], BinaryIO] | None = None
) -> tuple[list[Header], dict[Path, Exception]]:
    """The headers of the images and labels, and what is wrong with each file that cannot be opened."""
    headers, strays, faults = [], [], dict[Path, Exception]()
    for path in paths:
        try:
            with blamed(path):
                header = Header.of(path, content and content(path))
                if header is None:
                    strays.append(path)
                elif (header.is_scan and header.frames) or header.kind in LABEL_CLASSES:
                    headers.append(header)
        except (ValueError, OSError) as error:
            faults[path] = error
    # The loss of a stack's end would not show. A file that is named like the slices beside it was one.
    slices = [header.path for header in headers if header.is_scan] if strays else []
    numbered, sized = set(map(_numbered, slices)), set(map(_sized, slices))
    for path in strays:
        if (
            path.suffix.lower() in (".dcm", ".ima")
            or _numbered(path) in numbered
            or (_sized(path) in sized and _is_blank(content(path) if content else path.open("rb")))
        ):
            faults[path] = ValueError(f"{path.name}: it has no DICOM header")
    return headers, faults


def headers_of(paths: Iterable[Path], content: Callable[[Path], BinaryIO] | None = None) -> list[Header]:
    """The headers of the images and labels, of which none may be damaged."""
    headers, faults = read_headers(paths, content)
    if faults:
        raise next(iter(faults.values()))
    return headers


def headers_in_zip(path: Path) -> list[Header]:
    """Read in memory, so that no patient's files are left on disk, however the process ends."""
    with zipfile.ZipFile(path) as archive:
        check_archive(archive)
        members = {
            path / member.filename: member
            for member in archive.infolist()
            if not (member.is_dir() or re.search(r"(^|/)(\.[^./]|__MACOSX)", member.filename))
        }
        return headers_of(sorted(members), lambda name: io.BytesIO(archive.read(members[name])))


@contextmanager
def blamed(path: Path) -> Iterator[None]:
    """Say which file of a series a library's error is about."""
    try:
        yield
    except (InputError, PermissionError, MemoryError):
        raise
    except Exception as error:
        raise ValueError(f"{path.name}: {error}") from error


def _numbered(path: Path) -> tuple[Path, str]:
    return path.parent, re.sub(r"[\d.]*\d", "0", path.name)


def _sized(path: Path) -> tuple[Path, str, int, bool]:
    return path.parent, path.suffix, len(path.name), any(map(str.isdigit, path.name))


def _is_blank(file: BinaryIO) -> bool:
    with file:
        return b"DICM".startswith(file.read(_PREAMBLE_BYTES).lstrip(b"\0"))
