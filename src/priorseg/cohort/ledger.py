"""What a batch remembers of each case, so that a rerun does only what is needed."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from hashlib import file_digest, sha256
from pathlib import Path
from typing import Any

from priorseg.io.atomic import replacing

PRIVATE = ".priorseg"


@dataclass
class Record:
    """A finished case.

    ``made`` digests the scan and the settings behind the mask, and ``mask`` the file that came of them.
    ``earlier`` is the mask that it replaced, which is still there if the run was killed in between.
    ``seen`` is a quick signature of everything behind ``rows``.
    """

    made: str = ""
    mask: str = ""
    earlier: str = ""
    structures: list[dict[str, Any]] = field(default_factory=list)
    seconds: float | None = None
    seen: str = ""
    rows: list[dict[str, Any]] = field(default_factory=list)


@dataclass(frozen=True)
class Ledger:
    """Where the files of a batch lie."""

    folder: Path
    ending: str

    @property
    def private(self) -> Path:
        return self.folder / PRIVATE

    def mask(self, case: str) -> Path:
        return self.folder / f"{case}{self.ending}"

    def picture(self, case: str) -> Path:
        return self.private / f"{case}.webp"

    def read(self, case: str) -> Record:
        with suppress(OSError, ValueError, TypeError):
            return Record(**json.loads(self._record(case).read_bytes()))
        return Record()

    def write(self, case: str, record: Record) -> None:
        with replacing(self._record(case)) as file:
            file.write(json.dumps(asdict(record)).encode())

    def _record(self, case: str) -> Path:
        return self.private / f"{case}{self.ending}.json"


def digest(paths: Iterable[Path], *settings: object) -> str:
    """A digest of what the files hold, whatever their names and dates."""
    total = sha256(ascii(settings).encode())
    for path in paths:
        with suppress(OSError), path.open("rb") as file:
            total.update(file_digest(file, "sha256").digest())
    return total.hexdigest()


def signature(paths: Iterable[Path], *settings: object) -> str:
    """A digest that reads no file, and changes whenever one is touched."""
    states = (path.stat() if path.exists() else None for path in paths)
    return digest(
        (), settings, [each and (each.st_size, each.st_mtime_ns, each.st_ctime_ns) for each in states]
    )
