"""The files under a folder."""

import os
from pathlib import Path


def files_under(folder: Path) -> list[Path]:
    """In order of name, less hidden ones and what macOS adds to a zip. Linked folders are followed once."""
    found, seen = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        inner = () if real in seen else folders
        folders[:] = sorted(name for name in inner if not name.startswith((".", "__MACOSX")))
        found += [Path(parent, name) for name in names if not name.startswith(".") and real not in seen]
        seen.add(real)
    return sorted(path for path in found if path.is_file())
