"""What a batch remembers of each case, so that a rerun does only what is needed."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from hashlib import sha256
from pathlib import Path
from secrets import token_hex
from typing import Any

from filelock import FileLock, Timeout

from priorseg.errors import InputError
from priorseg.io.atomic import check_writable, remove_drafts, replacing_now
from priorseg.io.receipts import checksum

PRIVATE = ".priorseg"


@dataclass
class Record:
    """A finished case.

    ``source`` digests the files and prompts of the case that the mask belongs to, and ``voxels`` its scan.
    ``made`` digests everything behind the mask, and ``mask`` the file that came of it.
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
    source: str = ""
    voxels: str = ""

    def is_edit(self, mask: str) -> bool:
        """Whether the mask with this digest is someone's own work."""
        return mask not in ("", self.mask, self.earlier)


@dataclass(frozen=True)
class Ledger:
    """Where the files of a batch lie. ``run`` tells this run from any other."""

    folder: Path
    ending: str
    run: str = field(default_factory=token_hex)

    @property
    def private(self) -> Path:
        return self.folder / PRIVATE

    @property
    def cases(self) -> list[str]:
        """Every case that has a record, from this run or an earlier one."""
        ending = self._record("").name
        return sorted(path.name.removesuffix(ending) for path in self.private.glob(f"*{ending}"))

    def mask(self, case: str) -> Path:
        return self.folder / f"{case}{self.ending}"

    def picture(self, case: str) -> Path:
        return self.private / f"{case}.webp"

    def knows(self, case: str) -> bool:
        return self._record(case).exists() or self.picture(case).exists()

    def read(self, case: str) -> Record:
        with suppress(OSError, ValueError, TypeError):
            return Record(**json.loads(self._record(case).read_bytes()))
        return Record()

    def write(self, case: str, record: Record) -> None:
        with replacing_now(self._record(case)) as file:
            file.write(json.dumps(asdict(record)).encode())

    def move(self, case: str, to: str) -> None:
        """Give a mask another name. Wherever this is cut short, the mask lies beside its own record."""
        self.mask(to).unlink(missing_ok=True)
        self.write(to, self.read(case))
        self.mask(case).rename(self.mask(to))
        for path in self._record(case), self.picture(case):
            path.unlink(missing_ok=True)

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keep other runs out. The system drops the lock when its process dies."""
        check_writable(self._holder)
        self.private.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.private / "lock").acquire(blocking=False)
        except Timeout:
            raise InputError(
                f"Another batch is writing to {self.folder}. Wait for it to end, or choose another folder."
            ) from None
        with lock:
            with replacing_now(self._holder) as file:
                file.write(self.run.encode())
            try:
                yield
            finally:
                self._holder.unlink(missing_ok=True)
                for folder in self.folder, self.private:
                    remove_drafts(folder)

    @property
    def is_held(self) -> bool:
        """False for a cluster's worker that has outlived its run, or sees another disk."""
        with suppress(OSError):
            return self._holder.read_text() == self.run
        return False

    @property
    def _holder(self) -> Path:
        return self.private / "run"

    def _record(self, case: str) -> Path:
        return self.private / f"{case}{self.ending}.json"


def mask_digest(path: Path) -> str:
    """Empty if there is no mask. Records of every version hold it in this form."""
    return sha256(b"()" + checksum(path)).hexdigest() if path.exists() else ""
