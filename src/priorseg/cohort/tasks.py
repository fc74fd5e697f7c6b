"""The cases of a cohort, each under a name of its own."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass, field, replace
from fnmatch import fnmatchcase
from hashlib import sha256
from pathlib import Path

from priorseg.cohort.identity import digest
from priorseg.cohort.ledger import Ledger
from priorseg.cohort.rows import Refusal
from priorseg.datasets.catalogue import Entry, case_name, catalogue
from priorseg.datasets.pairs import channel_group
from priorseg.datasets.typed import TypedPrompts
from priorseg.errors import InputError
from priorseg.io.files import ending, files_of
from priorseg.io.names import folded
from priorseg.io.options import Options
from priorseg.io.receipts import checksum
from priorseg.io.walk import files_listed, is_special

# Scans in formats that priorseg does not read. They are cases that fail, so that none goes unnoticed.
_UNREAD = (
    *(".mgz", ".mgh", ".mnc", ".vtk", ".vti", ".gipl", ".par", ".head", ".img", ".img.gz", ".hdr", ".bmp"),
    *(".nii.bz2", ".nii.zst", ".dcm.gz", ".tar", ".tar.gz", ".tgz", ".7z", ".rar"),
)


@dataclass(frozen=True)
class Task:
    """One case: its channels, how to read them, any prompts, and any reference mask.

    A case with a ``fault`` is not run, and is there to have a row.
    """

    case: str
    scan: Sequence[Entry]
    options: Options
    prompts: TypedPrompts = field(default_factory=TypedPrompts)
    truth: Entry | None = None
    fault: Exception | None = None

    @property
    def inputs(self) -> list[Path]:
        """The files that its mask is made from."""
        prompts = (path for each in self.prompts.paths for path in files_of(each))
        return [*(path for each in self.scan for path in each.paths), *prompts]

    @property
    def files(self) -> list[Path]:
        """The files that its rows are made from."""
        return [*self.inputs, *(self.truth.paths if self.truth else ())]

    @property
    def asked(self) -> tuple[object, ...]:
        """What it asks of its files, without their names."""
        typed = [bool(each) if isinstance(each, Path) else each or None for each in astuple(self.prompts)]
        return self.options.series, self.options.volume, typed

    def checksums(self) -> list[bytes]:
        return list(map(checksum, self.inputs))

    def source(self, checksums: Sequence[bytes]) -> str:
        """What makes it this case, whatever its files are called and however it is segmented."""
        return digest(self.asked, sorted(checksums))

    def vetted(self) -> "Task":
        """The task, with a fault if merely looking for its files fails, or would never end."""
        try:
            named = [*(each.path for each in (*self.scan, self.truth) if each), *self.prompts.paths]
            if any(map(is_special, named)) or any(map(is_special, self.files)):
                raise Refusal("One of its files is a pipe or a device. Name a file.")
        except (OSError, ValueError) as error:
            return replace(self, fault=self.fault or error)
        return self


def tasks_in(
    folder: Path, without: Sequence[Path], pattern: str | None, channels: int, options: Options
) -> list[Task]:
    """The scans under ``folder``, less localisers. With several ``channels``, like names are one case."""
    groups = defaultdict(list)
    entries = catalogue(folder, without)
    for number, entry in enumerate([*entries, *_unread(folder, without, entries)]):
        is_result = entry.path.parent != folder and _is_result(entry.path)
        if entry.outlines is None and not is_result and _is_wanted(entry, pattern, options):
            groups[channel_group(entry.name) if channels > 1 else number].append(entry)
    if not groups:
        limit = " that match the pattern and the series" if pattern or options.series is not None else ""
        raise InputError(f"{folder} holds no scans{limit}. Check the path.")
    named = ((key if isinstance(key, str) else scan[0].name, scan) for key, scan in groups.items())
    return named_apart([Task(case_name(name), scan, options) for name, scan in named])


def _unread(folder: Path, without: Sequence[Path], entries: Sequence[Entry]) -> list[Entry]:
    paths = [path for path in files_listed(folder, without) if path.name.lower().endswith(_UNREAD)]
    used = {path for each in entries for path in each.paths} if paths else set()
    return [Entry.of(path, folder) for path in paths if path not in used]


def _is_result(path: Path) -> bool:
    """Whether it is the mask of another batch."""
    with suppress(OSError):
        return Ledger(path.parent, ending(path)).knows(path.name.removesuffix(ending(path)))
    return False


def _is_wanted(entry: Entry, pattern: str | None, options: Options) -> bool:
    stack = entry.stack
    if not (stack or ending(entry.path) or os.access(entry.path, os.R_OK)):
        return True  # a closed or lost folder, which may hold anything
    if stack and (stack.is_localiser if options.series is None else not stack.answers_to(options.series)):
        return False
    texts = entry.name, f"{Path(entry.name).with_name(entry.path.name)}", stack.description if stack else ""
    return not pattern or any(fnmatchcase(text.casefold(), f"*{pattern.casefold()}*") for text in texts)


def named_apart(tasks: Sequence[Task]) -> list[Task]:
    """Cases that would share a file, on any file system, get a suffix that does not depend on their order."""

    def key(task: Task) -> str:
        return folded(task.case)

    uses, apart = Counter(map(key, tasks)), dict[str, Task]()
    for task in tasks:
        if uses[key(task)] > 1:
            first = task.scan[0]
            own = first.name, first.path.name, task.options.series, task.options.volume, task.prompts
            task = replace(task, case=f"{task.case}_{sha256(ascii(own).encode()).hexdigest()[:6]}")
        if apart.setdefault(key(task), task) is not task:
            raise InputError(f"Case {task.case} is listed twice. Remove one, or name them in a case column.")
    return list(apart.values())
