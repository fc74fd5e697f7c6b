"""The cases of a cohort, each under a name of its own."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from hashlib import sha256
from pathlib import Path
from unicodedata import normalize

from priorseg.cohort.ledger import PRIVATE
from priorseg.errors import InputError
from priorseg.io.catalogue import Entry, catalogue
from priorseg.io.options import Options
from priorseg.io.pairs import channel_group
from priorseg.io.typed import TypedPrompts

_LONGEST_NAME_BYTES = 200


@dataclass(frozen=True)
class Task:
    """One case: its channels, how to read them, any prompts, and any reference mask."""

    case: str
    scan: Sequence[Entry]
    options: Options
    prompts: TypedPrompts = field(default_factory=TypedPrompts)
    truth: Entry | None = None

    @property
    def inputs(self) -> list[Path]:
        """The files that its mask is made from."""
        return [*(path for each in self.scan for path in each.paths), *self.prompts.paths]


def tasks_in(
    folder: Path, without: Sequence[Path], pattern: str | None, channels: int, options: Options
) -> list[Task]:
    """The scans under ``folder``, less localisers. With several ``channels``, like names are one case."""
    groups = defaultdict(list)
    for number, entry in enumerate(catalogue(folder, without)):
        is_result = entry.path.parent != folder and (entry.path.parent / PRIVATE).is_dir()  # of another batch
        if entry.outlines is None and not is_result and _is_wanted(entry, pattern, options):
            groups[channel_group(entry.name) if channels > 1 else number].append(entry)
    if not groups:
        limit = " that match --pattern and --series" if pattern or options.series is not None else ""
        raise InputError(f"{folder} holds no scans{limit}. Check the path.")
    named = ((key if isinstance(key, str) else scan[0].name, scan) for key, scan in groups.items())
    return named_apart([Task(case_name(name), scan, options) for name, scan in named])


def _is_wanted(entry: Entry, pattern: str | None, options: Options) -> bool:
    stack = entry.stack
    if stack and (stack.is_localiser if options.series is None else not stack.answers_to(options.series)):
        return False
    texts = entry.name, f"{Path(entry.name).with_name(entry.path.name)}", stack.description if stack else ""
    return not pattern or any(fnmatchcase(text.casefold(), f"*{pattern.casefold()}*") for text in texts)


def case_name(name: str) -> str:
    """A name that any file system takes, however deep the entry lies. BIDS names need no folders."""
    last = name.rpartition("/")[2]
    flat = re.sub(r'[\x00-\x1f/\\:*?"<>|]', "_", last if last.startswith("sub-") else name).lstrip(".")
    return flat.encode(errors="replace")[-_LONGEST_NAME_BYTES:].decode(errors="ignore") or "case"


def named_apart(tasks: Sequence[Task]) -> list[Task]:
    """Cases that would share a file, on any file system, get a suffix that does not depend on their order."""

    def key(task: Task) -> str:
        return normalize("NFC", task.case).casefold()

    uses, apart = Counter(map(key, tasks)), dict[str, Task]()
    for task in tasks:
        if uses[key(task)] > 1:
            first = task.scan[0]
            own = first.name, first.path.name, task.options.series, task.options.volume, task.prompts
            task = replace(task, case=f"{task.case}_{sha256(ascii(own).encode()).hexdigest()[:6]}")
        if apart.setdefault(key(task), task) is not task:
            raise InputError(f"Case {task.case} is listed twice. Remove one, or name them in a case column.")
    return list(apart.values())
