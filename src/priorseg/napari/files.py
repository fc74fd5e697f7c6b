"""The viewer's files: opening, saving, the training folder and its model."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from qtpy.QtWidgets import QFileDialog, QInputDialog, QMessageBox

import priorseg as ps
from priorseg.errors import NeedsChoice
from priorseg.io.atomic import all_or_none
from priorseg.io.catalogue import Entry
from priorseg.io.files import READERS, WRITERS, ending
from priorseg.io.options import Options
from priorseg.io.pairs import pair_files
from priorseg.io.sources import channels
from priorseg.learned.data.cases import Case
from priorseg.progress import Progress

if TYPE_CHECKING:
    from priorseg.napari.panel import Panel

_MODEL = "model.psm"


class Files:
    """A method that is given no path asks for one."""

    def __init__(self, panel: Panel) -> None:
        self._panel = panel
        self.folder: Path | None = None
        self.model: ps.Model | None = None

    def open_scan(
        self, path: Path | None = None, options: Options | None = None, folder: bool = False
    ) -> None:
        ask = QFileDialog.getExistingDirectory if folder else QFileDialog.getOpenFileName
        path = path or self._asked(ask, "Open a scan")
        if path is None or (options is None and not self.may_discard()):
            return
        how = options or Options()

        def read(_: Progress) -> ps.Image | NeedsChoice:
            try:
                return channels(path, how)[0]
            except NeedsChoice as question:
                return question

        def opened(found: ps.Image | NeedsChoice) -> None:
            if isinstance(found, ps.Image):
                self._panel.show_scan(found, path)
                return
            text, chosen = QInputDialog.getItem(
                self._panel, "priorseg", found.question, list(found.choices), 0, False
            )
            if chosen:
                self.open_scan(path, replace(how, **{found.option: found.choices[text]}))

        self._panel.jobs.add(lambda: read, opened)

    def open_next(self) -> None:
        """The next scan in the folder of this one, or else one that the user picks."""
        now = self._panel.path
        others = sorted(now.parent.iterdir()) if now else []
        later = (each for each in others if now and each > now and not each.name.startswith("."))
        alike = (
            each for each in later if now and (each.is_dir(), ending(each)) == (now.is_dir(), ending(now))
        )
        self.open_scan(next((each for each in alike if each.is_dir() or ending(each) in READERS), None))

    def open_mask(self, path: Path | None = None) -> None:
        workspace = self._panel.workspace
        if path := path or self._asked(QFileDialog.getOpenFileName, "Open a mask"):
            try:
                mask = ps.read(path, reference=workspace.scan)
            except NeedsChoice as question:
                if (
                    QMessageBox.question(self._panel, "priorseg", question.question)
                    != QMessageBox.StandardButton.Yes
                ):
                    return
                mask = ps.read(path, reference=workspace.scan, allow_overlap=True)
            unsaved = workspace.unsaved
            self._panel.take(mask)
            workspace.unsaved = unsaved

    def save(self, path: Path | None = None) -> bool:
        """Whether the structures were saved."""
        workspace, scan = self._panel.workspace, self._panel.path
        if path is None:
            offer = (scan.parent if scan else Path()) / f"{self._case}_mask.nii.gz"
            endings = ";;".join(f"*{each}" for each in sorted(WRITERS, key=lambda each: each != ".nii.gz"))
            name, kind = QFileDialog.getSaveFileName(self._panel, "Save the structures", str(offer), endings)
            if not name:
                return False
            path = Path(name if ending(Path(name)) else name + (kind[1:] or ".nii.gz"))
            if path != Path(name) and path.exists():
                raise ps.InputError(f"{path} is there already. Choose it by its whole name to replace it.")
        if scan and path.exists() and any(map(path.samefile, filter(Path.exists, Entry.of(scan).paths))):
            raise ps.InputError(f"{path} is the scan itself. Choose another name.")
        ps.write(path, workspace.mask)
        workspace.unsaved &= ending(path) not in READERS  # a surface cannot be opened again
        self._panel.say(f"Saved {path.name}.")
        return not workspace.unsaved

    def may_discard(self) -> bool:
        """Ask before unsaved structures are lost."""
        if not self._panel.has_unsaved_work:
            return True
        button = QMessageBox.StandardButton
        choices = button.Save | button.Discard | button.Cancel
        answer = QMessageBox.question(
            self._panel, "priorseg", "Save the structures first?", choices, button.Save
        )
        return bool(answer == button.Discard or (answer == button.Save and self._panel.guarded(self.save)()))

    def choose_folder(self, path: Path | None = None) -> Path | None:
        """Use a training folder, and the model in it if there is one."""
        if path := path or self._asked(QFileDialog.getExistingDirectory, "Choose or make a training folder"):
            self.folder = path
            self.model = ps.load_model(path / _MODEL) if (path / _MODEL).exists() else self.model
            self._panel.refresh()
        return path

    @property
    def cases(self) -> int:
        return len(list(self.folder.glob("labels/[!.]*"))) if self.folder else 0

    def add_to_training(self) -> None:
        workspace = self._panel.workspace
        if not workspace.labels.any():
            raise ps.InputError("There is nothing to learn from yet. Outline a structure first.")
        if folder := self.folder or self.choose_folder():
            # Named by its voxels too, so that it replaces its own earlier labels and never another scan's.
            name = f"{self._case}_{sha256(np.asfortranarray(workspace.scan.array).T.data).hexdigest()[:8]}"
            with all_or_none():
                ps.write(folder / "images" / f"{name}.nii.gz", workspace.scan)
                ps.write(folder / "labels" / f"{name}.seg.nrrd", workspace.mask)
            workspace.unsaved = False
            self._panel.refresh()
            self._panel.say("Added. Train now, or label another scan first.")

    def train(self) -> None:
        def work(progress: Progress) -> ps.Model:
            assert folder is not None
            pairs, _ = pair_files(folder / "images", folder / "labels")
            model = ps.train([Case(*pair) for pair in pairs], progress=progress)
            model.save(folder / _MODEL)
            return model

        folder = self.folder or self.choose_folder()
        if folder and not self.cases:
            raise ps.InputError("The training folder is empty. Outline a scan, and add it first.")
        if folder:
            self._panel.jobs.add(lambda: work, self._use)

    def open_model(self, path: Path | None = None) -> None:
        if path := path or self._asked(QFileDialog.getOpenFileName, "Open a model"):
            self._use(ps.load_model(path))

    def _use(self, model: ps.Model) -> None:
        self.model = model
        self._panel.refresh()
        self._panel.say("The model is ready. Open the next scan, and apply it.")

    @property
    def _case(self) -> str:
        return Entry.of(self._panel.path).name if self._panel.path else "demo"

    def _asked(self, dialog: Callable[..., Any], title: str) -> Path | None:
        answer = dialog(self._panel, title, str(self._panel.path.parent) if self._panel.path else "")
        name = answer[0] if isinstance(answer, tuple) else answer
        return Path(name) if name else None
