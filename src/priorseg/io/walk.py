"""The files under a folder."""

import os
from collections.abc import Iterable
from pathlib import Path


def files_under(folder: Path) -> list[Path]:
    """In order of name, less hidden ones and what macOS adds to a zip. Linked folders are followed once.

    A dead link and a folder that cannot be entered are listed too: reading them then says what is wrong.
    """
    found, closed, seen = [], list[OSError](), set()
    for parent, folders, names in os.walk(folder, onerror=closed.append, followlinks=True):
        real = os.path.realpath(parent)
        inner = () if real in seen else folders
        folders[:] = sorted(name for name in inner if not name.startswith((".", "__MACOSX", "lost+found")))
        found += [Path(parent, name) for name in names if not name.startswith(".") and real not in seen]
        seen.add(real)
    return sorted(
        [*(path for path in found if not is_special(path)), *(Path(each.filename) for each in closed)]
    )


def files_listed(folder: Path, without: Iterable[Path]) -> list[Path]:
    """The files under ``folder``, less BIDS derivatives and the folders ``without``."""
    root = folder.resolve()
    inner = [other.resolve().relative_to(root) for other in without if root in other.resolve().parents]
    within = ((path, path.relative_to(folder)) for path in files_under(folder))
    return [
        path
        for path, part in within
        if not ("derivatives" in part.parts or any(map(part.is_relative_to, inner)))
    ]


def is_special(path: Path) -> bool:
    """Whether it is a pipe, a socket or a device, which a read could wait on for ever."""
    try:
        return not (path.is_file() or path.is_dir()) and path.exists()
    except OSError:
        return False
