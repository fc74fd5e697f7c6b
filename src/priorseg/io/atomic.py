"""Writing files whole or not at all."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO

from priorseg.errors import InputError

_drafts: ContextVar[dict[Path, Path]] = ContextVar("drafts")


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a hidden file beside ``path``, which takes its place once the block has succeeded."""
    with all_or_none(), _explained(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{secrets.token_hex(6)}.part")
        with draft.open("xb") as file:
            _drafts.get()[draft] = path
            yield file


@contextmanager
def all_or_none() -> Iterator[None]:
    """Hold back every file that is written in the block until the whole block has succeeded."""
    if _drafts.get(None) is not None:
        yield
        return
    drafts: dict[Path, Path] = {}
    token = _drafts.set(drafts)
    try:
        yield
        for draft, path in drafts.items():
            with _explained(path):
                draft.replace(path)
    finally:
        _drafts.reset(token)
        for draft in drafts:
            draft.unlink(missing_ok=True)


def draft_of(path: Path) -> Path:
    """Within ``all_or_none``, the file that will take the place of ``path``."""
    return next(draft for draft, target in _drafts.get().items() if target == path)


def remove_drafts(folder: Path) -> None:
    """Clear away what killed processes left unfinished in ``folder``."""
    for draft in folder.glob(f".{'[0-9a-f]' * 12}.part"):
        draft.unlink(missing_ok=True)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}. Choose another place.") from error
