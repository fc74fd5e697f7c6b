"""The viewer's files: the dialogs for opening, saving and training."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from qtpy.QtWidgets import QFileDialog, QInputDialog, QMessageBox

import priorseg as ps
from priorseg.datasets.catalogue import Entry
from priorseg.datasets.sources import channels
from priorseg.errors import NeedsChoice
from priorseg.io.files import READERS, WRITERS, ending
from priorseg.io.options import Options
from priorseg.napari.editor import Editor
from priorseg.progress import Progress


class Files:
    """A method that is given no path asks for one."""

    def __init__(self, editor: Editor) -> None:
        self._editor = editor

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
                self._editor.show_scan(found, path)
                return
            text, chosen = QInputDialog.getItem(
                self._editor, "priorseg", found.question, list(found.choices), 0, False
            )
            if chosen:
                self.open_scan(path, replace(how, **{found.option: found.choices[text]}))

        self._editor.jobs.add(lambda: read, opened)

    def open_next(self) -> None:
        """The next scan in the folder of this one, or else one that the user picks."""
        now = self._editor.path
        others = sorted(now.parent.iterdir()) if now else []
        later = (each for each in others if now and each > now and not each.name.startswith("."))
        alike = (
            each for each in later if now and (each.is_dir(), ending(each)) == (now.is_dir(), ending(now))
        )
        self.open_scan(next((each for each in alike if each.is_dir() or ending(each) in READERS), None))

    def open_mask(self, path: Path | None = None) -> None:
        session = self._editor.session
        if path := path or self._asked(QFileDialog.getOpenFileName, "Open a mask"):
            try:
                mask = ps.read(path, reference=session.scan)
            except NeedsChoice as question:
                if (
                    QMessageBox.question(self._editor, "priorseg", question.question)
                    != QMessageBox.StandardButton.Yes
                ):
                    return
                mask = ps.read(path, reference=session.scan, allow_overlap=True)
            unsaved = session.unsaved
            self._editor.take(mask)
            session.unsaved = unsaved

    def save(self, path: Path | None = None) -> bool:
        """Whether the structures were saved."""
        session, scan = self._editor.session, self._editor.path
        if path is None:
            offer = (scan.parent if scan else Path()) / f"{self._case}_mask.nii.gz"
            endings = ";;".join(f"*{each}" for each in sorted(WRITERS, key=lambda each: each != ".nii.gz"))
            name, kind = QFileDialog.getSaveFileName(self._editor, "Save the structures", str(offer), endings)
            if not name:
                return False
            path = Path(name if ending(Path(name)) else name + (kind[1:] or ".nii.gz"))
            if path != Path(name) and path.exists():
                raise ps.InputError(f"{path} is there already. Choose it by its whole name to replace it.")
        if scan and path.exists() and any(map(path.samefile, filter(Path.exists, Entry.of(scan).paths))):
            raise ps.InputError(f"{path} is the scan itself. Choose another name.")
        ps.write(path, session.mask)
        session.unsaved &= ending(path) not in READERS  # a surface cannot be opened again
        self._editor.say(f"Saved {path.name}.")
        return not session.unsaved

    def may_discard(self) -> bool:
        """Ask before unsaved structures are lost."""
        if not self._editor.has_unsaved_work:
            return True
        button = QMessageBox.StandardButton
        choices = button.Save | button.Discard | button.Cancel
        answer = QMessageBox.question(
            self._editor, "priorseg", "Save the structures first?", choices, button.Save
        )
        return bool(answer == button.Discard or (answer == button.Save and self._editor.guarded(self.save)()))

    def choose_folder(self, path: Path | None = None) -> Path | None:
        if path := path or self._asked(QFileDialog.getExistingDirectory, "Choose or make a training folder"):
            self._editor.training.use(path)
            self._editor.refresh()
        return path

    def add_to_training(self) -> None:
        if not self._editor.session.labels.any():
            raise ps.InputError("There is nothing to learn from yet. Outline a structure first.")
        if self._editor.training.folder or self.choose_folder():
            self._editor.training.add(self._editor.session, self._case)
            self._editor.refresh()
            self._editor.say("Added. Train now, or label another scan first.")

    def train(self) -> None:
        if self._editor.training.folder or self.choose_folder():
            self._editor.jobs.add(self._editor.training.trainer, self._use)

    def open_model(self, path: Path | None = None) -> None:
        if path := path or self._asked(QFileDialog.getOpenFileName, "Open a model"):
            self._use(ps.load_model(path))

    def _use(self, model: ps.Model) -> None:
        self._editor.training.model = model
        self._editor.refresh()
        self._editor.say("The model is ready. Open the next scan, and apply it.")

    @property
    def _case(self) -> str:
        return Entry.of(self._editor.path).name if self._editor.path else "demo"

    def _asked(self, dialog: Callable[..., Any], title: str) -> Path | None:
        answer = dialog(self._editor, title, str(self._editor.path.parent) if self._editor.path else "")
        name = answer[0] if isinstance(answer, tuple) else answer
        return Path(name) if name else None
