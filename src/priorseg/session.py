"""The editing session of any viewer: the structures on one scan, undo, and the training folder."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from itertools import count
from pathlib import Path

import numpy as np

import priorseg as ps
from priorseg.guided.job import correct_guided, segment_guided
from priorseg.guided.settings import Settings
from priorseg.image.field import Field
from priorseg.io.atomic import all_or_none
from priorseg.progress import Progress
from priorseg.prompts import Prompt
from priorseg.segmentation import size_text
from priorseg.segments import paint, shown

_MOST_UNDO_STEPS = 50
_MODEL = "model.psm"


@dataclass(frozen=True)
class Part:
    """A structure, and the ``marks`` that it has had since it came from a box, a model, a file or the brush.

    ``covered`` is what lay under its outline, to give back.
    """

    name: str
    marks: Prompt
    confidence: float | None = None
    status: str = ""
    reason: str = ""
    covered: Field | None = None
    prompted: bool = True  # made by marks alone


class Session:
    """``labels`` lies on the scan's own grid. Whoever changes it calls ``commit``."""

    def __init__(self, scan: ps.Image) -> None:
        self.scan, self.unsaved = scan, False
        self.labels = np.zeros(scan.grid.shape, np.uint8, "F")
        self.parts: dict[int, Part] = {}
        self._no_marks = Prompt(scan.grid.ndim)
        self._voxels: Counter[int] = Counter()
        self._committed: tuple[np.ndarray, dict[int, Part]] = self.labels.copy("F"), {}
        self._history: list[tuple[np.ndarray, np.ndarray, dict[int, Part]]] = []

    @property
    def mask(self) -> ps.Image:
        """A copy, with the names of the structures that have voxels."""
        names = {label: part.name for label, part in self.parts.items() if self._voxels[label]}
        return self.scan.with_array(self.labels.copy("F"), names)

    def size(self, label: int) -> str:
        return size_text(self._voxels[label], self.scan.grid)

    def add(self, name: str = "", wish: int = 0) -> int:
        """The label of a new, empty structure: ``wish`` if that is free."""
        label = next(
            each for each in [wish, *range(1, 257)] if each and each not in self.parts and each <= 256
        )
        if label > 255:
            raise ps.InputError("The viewer holds at most 255 structures. Delete one first.")
        self.parts[label] = Part(name or self._free_name(label), self._no_marks)
        return label

    def rename(self, label: int, name: str) -> None:
        if not name.strip() or self._labelled(name) not in (None, label):
            raise ps.InputError(
                "Each structure needs a name of its own, since training matches them by name."
            )
        self.parts[label] = replace(self.parts[label], name=name.strip())
        self.commit()

    def delete(self, label: int) -> None:
        self._erase(label)
        del self.parts[label]
        self.commit()

    def outliner(self, label: int, marks: Prompt) -> Callable[[Progress], tuple[Prompt, ps.Segmentation]]:
        """The work that new marks call for, on any thread. Its result goes to ``take_outline``."""
        if marks.box:
            return lambda progress: (marks, segment_guided(self.scan, marks, Settings(), progress))
        if self._voxels[label]:
            marks = self.parts[label].marks.then(marks)
        elif not marks:
            raise ps.InputError("There is nothing to remove from yet. Click in the object first.")
        mask = self.scan.with_array((self.labels == label).view(np.uint8))
        return lambda progress: (marks, correct_guided(self.scan, mask, 1, marks, progress))

    def take_outline(self, label: int, marks: Prompt, result: ps.Segmentation) -> None:
        if label not in self.parts:
            return
        part = self.parts[label]
        prompted = bool(part.prompted or marks.box or not self._voxels[label])
        self._erase(label)
        (structure,), (segment,), covered = result.structures, result.segments.items, None
        if field := segment.draw(self.scan.grid):
            covered = Field(field.box, self.labels[field.box.slices] * field.values)
            paint(self.labels, field, label, {**self._voxels, 0: np.inf, label: structure.voxels})
        status = structure.status if prompted else "edited"
        self.parts[label] = Part(part.name, marks, None, status, structure.reason, covered, prompted)
        self.commit()

    def take_mask(self, mask: ps.Image, structures: Sequence[ps.Structure] = ()) -> None:
        """Lay a model's or a file's structures over the others, in place of those with the same names."""
        assessed = {each.label: each for each in structures}
        for value in assessed or np.unique(mask.array[mask.array > 0]).tolist():
            structure = assessed.get(value)
            name = structure.name if structure else shown(value, mask.names.get(value))
            label = self._labelled(name) or self.add(name, value if value < 256 else 0)
            self._erase(label)
            self.labels[mask.array == value] = label
            self.parts[label] = part = Part(name, self._no_marks, prompted=False)
            if structure:
                self.parts[label] = replace(
                    part, confidence=structure.confidence, status=structure.status, reason=structure.reason
                )
        self.commit()

    def clear_unused(self) -> None:
        self.parts = {label: part for label, part in self.parts.items() if self._voxels[label] or part.status}

    def commit(self, by_hand: bool = False) -> None:
        """Make the changes since the last commit one step to undo."""
        before, parts = self._committed
        changed = np.flatnonzero(self.labels.T != before.T)
        old, new = (each.T.reshape(-1)[changed] for each in (before, self.labels))
        for label in set(np.union1d(old, new).tolist()) - {0} if by_hand else ():
            self.parts[label] = Part(
                self.parts[label].name if label in self.parts else self._free_name(label),
                self._no_marks,
                status="edited",
                prompted=False,
            )
        self._history = [*self._history[-_MOST_UNDO_STEPS:], (changed, old, parts)]
        self._account(changed, old, new)

    def undo(self) -> None:
        if self._history:
            changed, old, parts = self._history.pop()
            flat = self.labels.T.reshape(-1)
            new, flat[changed], self.parts = flat[changed], old, dict(parts)
            self._account(changed, new, old)

    def _account(self, changed: np.ndarray, old: np.ndarray, new: np.ndarray) -> None:
        self._voxels.update(
            dict(enumerate((np.bincount(new, minlength=256) - np.bincount(old, minlength=256)).tolist()))
        )
        self._committed[0].T.reshape(-1)[changed] = new
        self._committed, self.unsaved = (self._committed[0], dict(self.parts)), True

    def _erase(self, label: int) -> None:
        if field := self.parts[label].covered:
            block = self.labels[field.box.slices]
            np.copyto(block, field.values, where=(block == label) & np.isin(field.values, list(self.parts)))
        if self._voxels[label]:
            np.copyto(self.labels, 0, where=self.labels == label)

    def _labelled(self, name: str) -> int | None:
        same = (
            label for label, part in self.parts.items() if part.name.casefold() == name.strip().casefold()
        )
        return next(same, None)

    def _free_name(self, label: int) -> str:
        return next(name for number in count(label) if not self._labelled(name := f"structure {number}"))


@dataclass
class Training:
    """The folder of scans that have been labelled so far, if one is chosen, and the model in use."""

    folder: Path | None = None
    model: ps.Model | None = None

    @property
    def cases(self) -> int:
        return len(list(self.folder.glob("labels/[!.]*"))) if self.folder else 0

    def use(self, folder: Path) -> None:
        """Take up a folder, and the model in it if there is one."""
        self.folder = folder
        self.model = ps.load_model(folder / _MODEL) if (folder / _MODEL).exists() else self.model

    def add(self, session: Session, case: str) -> None:
        assert self.folder is not None
        # Named by its voxels too, so that it replaces its own earlier labels and never another scan's.
        name = f"{case}_{sha256(np.asfortranarray(session.scan.array).T.data).hexdigest()[:8]}"
        with all_or_none():
            ps.write(self.folder / "images" / f"{name}.nii.gz", session.scan)
            ps.write(self.folder / "labels" / f"{name}.seg.nrrd", session.mask)
        session.unsaved = False

    def trainer(self) -> Callable[[Progress], ps.Model]:
        """The work of training on the folder, on any thread. It leaves the model there too."""
        if not (self.cases and (folder := self.folder)):
            raise ps.InputError("The training folder is empty. Outline a scan, and add it first.")

        def work(progress: Progress) -> ps.Model:
            model = ps.train(folder / "images", folder / "labels", progress=progress)
            model.save(folder / _MODEL)
            return model

        return work
