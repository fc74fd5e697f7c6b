"""The files that a command is about to write."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os.path import realpath
from pathlib import Path

from priorseg.errors import InputError
from priorseg.io.atomic import all_or_none, check_writable


class Targets:
    """Refuses, before any work, what cannot be written, or would replace a file that has to stay."""

    def __init__(
        self, outputs: Iterable[Path | None], inputs: Iterable[Path | None], overwrite: bool
    ) -> None:
        self._paths, self._overwrite = list(filter(None, outputs)), overwrite
        for number, path in enumerate(self._paths):
            check_writable(path)
            if realpath(path) in map(realpath, self._paths[:number]):
                raise InputError(f"Writing {path} would replace another of its outputs. Choose another name.")
        if existing := [path for path in self._paths if path.exists()]:
            _check_unused(existing, filter(None, inputs))
        self._check_free()

    @contextmanager
    def writing(self) -> Iterator[None]:
        """All the files appear or none, and none over one that has turned up during the work."""
        with all_or_none():
            yield
            self._check_free()

    def _check_free(self) -> None:
        for path in self._paths:
            if path.exists() and not self._overwrite:
                raise InputError(
                    f"{path} is there already. Choose another name, or overwrite it.", "overwrite"
                )


def _check_unused(existing: list[Path], inputs: Iterable[Path]) -> None:
    from priorseg.io.files import ending, files_of

    def is_read(path: Path, given: Path) -> bool:
        """Of a folder, only DICOM is read, so a mask of another format may lie in it."""
        return path.exists() and not (given.is_dir() and ending(path) and not ending(path).endswith(".dcm"))

    for used in (each for given in inputs for each in files_of(given) if is_read(each, given)):
        for path in filter(used.samefile, existing):
            raise InputError(
                f"Writing {path} would replace {used}, which this command uses. Choose another name."
            )
