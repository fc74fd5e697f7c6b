"""What a batch does to every case."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from functools import cached_property
from inspect import signature as parameters_of
from os import PathLike
from typing import Any

import numpy as np

from priorseg import api
from priorseg.choices import Choice
from priorseg.cohort.identity import build, digest, voxel_digest
from priorseg.cohort.ledger import Ledger
from priorseg.cohort.tasks import Task
from priorseg.datasets.sources import segments_of
from priorseg.errors import InputError
from priorseg.image.image import Image, as_image
from priorseg.io.options import Options
from priorseg.learned import archive
from priorseg.learned.model import Model

_OF_ONE_CASE = {"scan", "box", "points", "exclude", "init", "scribbles", "model", "progress"}


@dataclass(frozen=True)
class Recipe:
    ledger: Ledger
    model: Model | None
    is_tissue: bool
    settings: dict[str, Any]
    choices: Sequence[Choice] | None
    overwrite: bool

    @cached_property
    def model_identity(self) -> str | None:
        return archive.identity(self.model) if self.model else None

    @cached_property
    def identity(self) -> str:
        """Of all that a mask depends on, besides its task."""
        settings = [(name, _plain(name, value)) for name, value in sorted(self.settings.items())]
        return digest(build(), self.model_identity, self.is_tissue, settings)

    def made(self, task: Task, checksums: Sequence[bytes]) -> str:
        """Of all that a mask depends on, given the checksums of the task's inputs."""
        return digest(self.identity, astuple(task.options), task.asked, checksums)

    def seen(self, task: Task, files: str, mask: str) -> str:
        """Of all that a case's rows depend on, given the signatures of its files and of its mask."""
        choices = [(*each[:2], sorted(each.spellings), sorted(each.numbers)) for each in self.choices or ()]
        return digest(self.made(task, ()), choices, files, mask)


def checked_settings(settings: dict[str, Any], is_tissue: bool) -> dict[str, Any]:
    """The keywords for ``segment`` or ``tissue``. One that is wrong would fail every case alike."""
    known = sorted(parameters_of(api.tissue if is_tissue else api.segment).parameters.keys() - _OF_ONE_CASE)
    for name in sorted(settings.keys() - known):
        raise InputError(
            f"This batch takes no {name}. Put prompts in a table, and choose from: {', '.join(known)}."
        )
    if isinstance(mask := settings.get("mask"), str | PathLike):  # read once, so that all cases get the same
        settings = settings | {"mask": segments_of(mask, Options()).flattened(allow_overlap=True)}
    elif mask is not None:
        settings = settings | {"mask": as_image(mask)}
    for name, value in settings.items():
        _plain(name, value)
    return settings


def _plain(name: str, value: Any) -> object:
    """A value in a form whose text changes whenever the value does."""
    if isinstance(value, Image):
        return voxel_digest(value.array), value.grid.affine.tolist()
    if isinstance(value, np.ndarray | np.generic):
        return _plain(name, value.tolist())
    if isinstance(value, list | tuple | range):
        return [_plain(name, each) for each in value]
    if value is None or isinstance(value, str | int | float):
        return value
    raise InputError(f"Expected numbers, text or a list of them for {name}, got {type(value).__name__}.")
