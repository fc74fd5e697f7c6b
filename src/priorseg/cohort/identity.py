"""Digests that say what a result was made from, and by which priorseg."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path

import numpy as np

from priorseg.io.receipts import checksum
from priorseg.io.walk import files_under


def digest(*values: object) -> str:
    """Of plain values, whose text says all about them."""
    return sha256(ascii(values).encode()).hexdigest()


def voxel_digest(array: np.ndarray) -> str:
    return digest(array.shape, array.dtype.str, sha256(np.asfortranarray(array).T.data).digest())


def signature(paths: Iterable[Path]) -> str:
    """A digest that reads no file, and changes whenever one is touched or another takes its place."""

    def state(path: Path) -> tuple[int, ...] | None:
        with suppress(OSError):
            found = path.stat()
            return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
        return None

    return digest(list(map(state, paths)))


@cache
def build() -> str:
    """The version and a digest of the package's files, since installs from a clone share one version."""
    files = (path for path in files_under(Path(__file__).parents[1]) if "__pycache__" not in path.parts)
    return f"{version('priorseg')} ({digest(sorted(map(checksum, files)))[:8]})"
