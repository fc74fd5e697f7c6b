"""Writing files whole or not at all."""

import secrets
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

from priorseg.errors import InputError

_drafts: ContextVar[dict[Path, Path] | None] = ContextVar("drafts", default=None)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a hidden file beside ``path``, which takes its place once the block has succeeded."""
    with all_or_none() as drafts, _explained(path):
        _check_replaceable(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{secrets.token_hex(6)}.part")
        with draft.open("xb") as file:
            drafts[draft] = path
            if path.exists():
                shutil.copymode(path, draft)  # a private file stays private
            yield file


@contextmanager
def replacing_now(path: Path) -> Iterator[BinaryIO]:
    """As ``replacing``, but ahead of any files that ``all_or_none`` holds back."""
    token = _drafts.set(None)
    try:
        with replacing(path) as file:
            yield file
    finally:
        _drafts.reset(token)


@contextmanager
def all_or_none() -> Iterator[dict[Path, Path]]:
    """Hold back every file that is written in the block until the whole block has succeeded."""
    if (outer := _drafts.get()) is not None:
        yield outer
        return
    drafts: dict[Path, Path] = {}
    token = _drafts.set(drafts)
    try:
        yield drafts
        for draft, path in drafts.items():
            with _explained(path):
                draft.replace(path)
    finally:
        _drafts.reset(token)
        for draft in drafts:
            draft.unlink(missing_ok=True)


def draft_of(path: Path) -> Path:
    """The file that ``all_or_none`` holds back for ``path``, or else ``path`` itself."""
    return next((draft for draft, target in (_drafts.get() or {}).items() if target == path), path)


def check_writable(path: Path) -> None:
    """Refuse a path that ``replacing`` would fail on, and leave nothing behind."""
    with _explained(path):
        _check_replaceable(path)
        TemporaryFile(dir=next(filter(Path.exists, path.absolute().parents))).close()


def _check_replaceable(path: Path) -> None:
    if not path.exists():
        return
    if not path.is_file():
        raise InputError(f"{path} is a folder or a device. Name the file to write.")
    if not path.stat().st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH):
        raise InputError(f"{path} is write-protected, and is kept. Choose another name.")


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
