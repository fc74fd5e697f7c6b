"""Telling the files that a command wrote, and may write again, from those that it must leave."""

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from hashlib import file_digest
from pathlib import Path

from priorseg.errors import InputError
from priorseg.io.atomic import draft_of, replacing_now
from priorseg.io.files import explained
from priorseg.io.walk import is_special


def checksum(path: Path) -> bytes:
    with explained(path):
        if is_special(path):
            raise InputError("It is a pipe or a device. Name a file.")
        with path.open("rb") as file:
            return file_digest(file, "sha256").digest()


@dataclass(frozen=True)
class Receipts:
    """The checksums of what was written in ``folder``, kept in the file ``store``.

    ``looks_own`` judges a file that has no checksum there, as in a folder that an earlier version made.
    """

    folder: Path
    store: Path
    looks_own: Callable[[Path], bool]

    def check(self, paths: Iterable[Path], overwrite: bool) -> None:
        """Refuse a file from elsewhere, and unless ``overwrite``, one that was edited."""
        known = self._read()
        for path in filter(Path.exists, paths):
            written = known.get(self._name(path))
            if written is None and not self.looks_own(path):
                raise InputError(
                    f"{path} was not written by this command, and is kept. "
                    "Move it away, or choose another folder."
                )
            if written and not overwrite and checksum(path).hex() not in written:
                raise InputError(f"{path} has been edited, and is kept. Move it away, and run again.")

    def note(self, paths: Iterable[Path]) -> None:
        """Claim the files. The drafts of any that are about to be replaced count too."""
        known = self._read()
        for path in paths:
            versions = filter(Path.exists, {path, draft_of(path)})
            known[self._name(path)] = sorted(checksum(each).hex() for each in versions)
        with replacing_now(self.store) as file:
            file.write(json.dumps({name: sums for name, sums in known.items() if sums}).encode())

    def _name(self, path: Path) -> str:
        return path.relative_to(self.folder).as_posix()

    def _read(self) -> dict[str, list[str]]:
        with suppress(FileNotFoundError, NotADirectoryError, ValueError):
            return dict(json.loads(self.store.read_bytes()))
        return {}
