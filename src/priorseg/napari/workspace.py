"""The structures on one scan, how each was made, and undo. There is no Qt here."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

import numpy as np

import priorseg as ps
from priorseg.image.box import Box
from priorseg.image.place import Patch
from priorseg.segmentation import size_text

_MOST_UNDO_STEPS = 50


@dataclass(frozen=True)
class Marks:
    """Prompts in the scan's indices. A click is a stroke of one voxel."""

    box: Box | None = None
    inside: tuple[np.ndarray, ...] = ()
    outside: tuple[np.ndarray, ...] = ()

    def then(self, later: Marks) -> Marks:
        """The marks that stand. A box starts afresh, and a stroke overrules the box and any stroke it crosses."""
        if later.box:
            return later

        def spared(strokes: Sequence[np.ndarray], opposed: Sequence[np.ndarray]) -> tuple[np.ndarray, ...]:
            taken = {tuple(voxel) for stroke in opposed for voxel in stroke}
            return tuple(stroke for stroke in strokes if taken.isdisjoint(map(tuple, stroke)))

        inside, outside = spared(self.inside, later.outside), spared(self.outside, later.inside)
        return Marks(None, inside + later.inside, outside + later.outside)

    def arguments(self, grid: ps.Grid) -> dict[str, Any]:
        clicks = [stroke[0] for stroke in self.inside if len(stroke) == 1]
        given: dict[str, Any] = {
            "points": clicks,
            "exclude": [voxel for each in self.outside for voxel in each],
        }
        if len(clicks) < len(self.inside):
            given["scribbles"] = np.zeros(grid.shape, np.uint8)
            given["scribbles"][tuple(np.concatenate(self.inside).T)] = 1
        return given


@dataclass(frozen=True)
class Part:
    """A structure, and the ``marks`` that it has had since it came from a box, a model, a file or the brush.

    ``covered`` is what its outline took from larger structures, to give back.
    """

    name: str
    marks: Marks = field(default_factory=Marks)
    confidence: float | None = None
    status: str = ""
    reason: str = ""
    covered: Patch | None = None
    prompted: bool = True  # made by marks alone


class Workspace:
    """``labels`` lies on the scan's own grid. Whoever changes it calls ``commit``."""

    def __init__(self, scan: ps.Image) -> None:
        self.scan, self.unsaved = scan, False
        self.labels = np.zeros(scan.grid.shape, np.uint8, "F")
        self.parts: dict[int, Part] = {}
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
        self.parts[label] = Part(name or self._free_name(label), Marks())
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

    def outliner(self, label: int, marks: Marks) -> Any:
        """The work that new marks call for, on any thread. Its result goes to ``take_outline``."""
        if marks.box:
            return lambda progress: (marks, ps.segment(self.scan, box=marks.box, progress=progress))
        if self._voxels[label]:
            marks = self.parts[label].marks.then(marks)
        elif not marks.inside:
            raise ps.InputError("There is nothing to remove from yet. Click in the object first.")
        mask, given = self.labels == label, marks.arguments(self.scan.grid)
        return lambda progress: (marks, ps.correct(self.scan, mask, **given, progress=progress))

    def take_outline(self, label: int, marks: Marks, result: ps.Segmentation) -> None:
        """Where structures meet, the smaller keeps the voxel, as a lesion does in its organ."""
        if label not in self.parts:
            return
        part = self.parts[label]
        prompted = bool(part.prompted or marks.box or not self._voxels[label])
        self._erase(label)
        (structure,), covered = result.structures, None
        if patch := Patch.around(result.mask.array):
            block = self.labels[patch.box.slices]
            yields = np.array([not value or self._voxels[value] > structure.voxels for value in range(256)])
            taken = (patch.values > 0) & yields[block]
            covered, block[taken] = Patch.around(block * taken, patch.box.low), label
        status = structure.status if prompted else "edited"
        self.parts[label] = Part(part.name, marks, None, status, structure.reason, covered, prompted)
        self.commit()

    def take_mask(self, mask: ps.Image, structures: Sequence[ps.Structure] = ()) -> None:
        """Lay a model's or a file's structures over the others, in place of those with the same names."""
        verdicts = {each.label: each for each in structures}
        for value in verdicts or np.unique(mask.array[mask.array > 0]).tolist():
            verdict = verdicts.get(value)
            name = verdict.name if verdict else mask.names.get(value, f"label {value}")
            label = self._labelled(name) or self.add(name, value if value < 256 else 0)
            self._erase(label)
            self.labels[mask.array == value] = label
            judged = (verdict.confidence, verdict.status, verdict.reason) if verdict else (None, "", "")
            self.parts[label] = Part(name, Marks(), *judged, prompted=False)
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
                status="edited",
                prompted=False,
            )
        self._history = [*self._history[-_MOST_UNDO_STEPS:], (changed, old, parts)]
        self._settle(changed, old, new)

    def undo(self) -> None:
        if self._history:
            changed, old, parts = self._history.pop()
            flat = self.labels.T.reshape(-1)
            new, flat[changed], self.parts = flat[changed], old, dict(parts)
            self._settle(changed, new, old)

    def _settle(self, changed: np.ndarray, old: np.ndarray, new: np.ndarray) -> None:
        self._voxels.update(
            dict(enumerate((np.bincount(new, minlength=256) - np.bincount(old, minlength=256)).tolist()))
        )
        self._committed[0].T.reshape(-1)[changed] = new
        self._committed, self.unsaved = (self._committed[0], dict(self.parts)), True

    def _erase(self, label: int) -> None:
        if patch := self.parts[label].covered:
            block = self.labels[patch.box.slices]
            np.copyto(block, patch.values, where=(block == label) & np.isin(patch.values, list(self.parts)))
        if self._voxels[label]:
            np.copyto(self.labels, 0, where=self.labels == label)

    def _labelled(self, name: str) -> int | None:
        same = (
            label for label, part in self.parts.items() if part.name.casefold() == name.strip().casefold()
        )
        return next(same, None)

    def _free_name(self, label: int) -> str:
        return next(name for number in count(label) if not self._labelled(name := f"structure {number}"))
