"""The widget that joins a session, its canvas, the controls and the jobs."""

import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import napari
from qtpy.QtCore import QEvent, QObject, QTimer
from qtpy.QtWidgets import QWidget

import priorseg as ps
from priorseg.intensity.hounsfield import is_ct
from priorseg.napari.canvas import Canvas
from priorseg.napari.controls import WINDOWS, Controls
from priorseg.napari.jobs import Jobs, warm_up
from priorseg.napari.layers import PATH_KEY, SCAN_KEY, full_range, scan_layer
from priorseg.prompts import Prompt
from priorseg.segmentation import NO_SPACING
from priorseg.session import Session, Training

_TICK_MS = 300


class Editor(QWidget):
    def __init__(self, viewer: "napari.viewer.Viewer") -> None:
        super().__init__()
        self._viewer, self._label = viewer, 1
        self._open: tuple[Session, Canvas, Any] | None = None
        self.jobs, self.controls, self.training = Jobs(self), Controls(self), Training()
        self._ticker = QTimer(self)
        self._ticker.timeout.connect(self._show_progress)
        self.jobs.progressed.connect(self._note_progress)
        self.jobs.failed.connect(self._show_failure)
        self._note_progress(None)
        self.say("Open a scan, or File > Open Sample > priorseg.")
        threading.Thread(target=warm_up, daemon=True).start()
        # napari is still setting a layer up when it announces it.
        viewer.layers.events.inserted.connect(lambda _: QTimer.singleShot(0, self.adopt_newest))
        viewer.dims.events.order.connect(self._show_plane)
        self._seen: list[Any] = []

    @property
    def session(self) -> Session:
        return self._opened()[0]

    @property
    def canvas(self) -> Canvas:
        return self._opened()[1]

    @property
    def path(self) -> Path | None:
        return self._open[2].metadata[PATH_KEY] if self._open else None

    @property
    def has_unsaved_work(self) -> bool:
        return bool(self._open and self.session.unsaved and self.session.labels.any())

    def may_discard(self) -> bool:
        return not self.has_unsaved_work

    def say(self, text: str) -> None:
        self.controls.message.setText(text)

    def guarded(self, action: Callable[..., Any]) -> Callable[..., Any]:
        """The action, with bad input shown as a message."""

        def run(*arguments: Any) -> Any:
            try:
                return action(*arguments)
            except ps.InputError as error:
                return self._show_failure(error)

        return run

    def show_scan(self, scan: ps.Image, path: Path | None) -> None:
        data, settings, _ = scan_layer(scan, path)
        self._adopt(self._viewer.add_image(data, **settings))

    def refresh(self) -> None:
        folder, model = self.training.folder, self.training.model
        knows = f"The model knows {', '.join(model.labels.values())}." if model else "No model yet."
        self.controls.training.setText(
            f"{self.training.cases} labelled in {folder.name}. {knows}" if folder else knows
        )
        if self._open:
            parts = self.session.parts
            self._label = self._label if self._label in parts else next(iter(parts), 0) or self.session.add()
            self.canvas.structures.selected_label = self._label
            self.controls.table.fill(self.session, self._label)
            self.canvas.show(parts[self._label].marks)

    def use(self, tool: str) -> None:
        self.controls.buttons[tool].setChecked(True)
        self.canvas.use(tool)

    def set_window(self, name: str) -> None:
        layer, window = self._opened()[2], WINDOWS[name]
        limits = (
            (window[0] - window[1] / 2, window[0] + window[1] / 2)
            if window
            else full_range(self.session.scan)
        )
        layer.contrast_limits = limits

    def choose(self, label: int) -> None:
        self._label = label
        self.refresh()
        self.canvas.go_to(label)
        self._report()

    def add(self) -> None:
        self._label = self.session.add()
        self.refresh()
        self.say("Outline the new structure. Double-click its name to change it.")

    def rename(self, label: int, name: str) -> None:
        try:
            self.session.rename(label, name)
        finally:
            self.refresh()

    def delete(self) -> None:
        self.session.delete(self._label)
        self.refresh()

    def undo(self) -> None:
        self.jobs.cancel()
        self.session.undo()
        self.refresh()

    def cancel(self) -> None:
        self.jobs.cancel()
        self.refresh()
        self.say("Cancelled.")

    def apply_model(self) -> None:
        scan, model = self.session.scan, self.training.model
        if model is None:
            raise ps.InputError("There is no model yet. Train one, or open one.")
        self._find(lambda progress: ps.segment(scan, model=model, progress=progress))

    def classify(self) -> None:
        scan, classes = self.session.scan, self.controls.classes.value()
        self._find(lambda progress: ps.tissue(scan, classes=classes, progress=progress))

    def take(self, mask: ps.Image, structures: Sequence[ps.Structure] = ()) -> None:
        """Show a model's or a file's structures, with the least confident one chosen."""
        self.session.clear_unused()
        self.session.take_mask(mask, structures)
        parts = self.session.parts
        self.choose(
            min(
                parts,
                key=lambda label: (parts[label].confidence is None, parts[label].confidence or 0.0),
                default=0,
            )
        )

    def showEvent(self, event: QEvent) -> None:
        super().showEvent(event)
        window = self
        while window.parentWidget():  # a floating dock is a window too
            window = window.parentWidget()
        window.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Keep the window open if the user does not want to lose their work."""
        if event.type() == QEvent.Type.Close:
            if not self.may_discard():
                event.ignore()
                return True
            self.jobs.cancel()
        return False

    def _opened(self) -> tuple[Session, Canvas, Any]:
        if self._open is None:
            raise ps.InputError("There is no scan yet. Open one first.")
        return self._open

    def _find(self, work: Callable[[Any], ps.Segmentation]) -> None:
        self.jobs.add(lambda: work, lambda result: self.take(result.mask, result.structures))

    def mark(self, marks: Prompt) -> None:
        session, label = self.session, self._label

        def done(result: tuple[Prompt, ps.Segmentation]) -> None:
            session.take_outline(label, *result)
            if marks.box:
                self.use("Click")
            self.refresh()
            self._report()

        self.jobs.add(lambda: session.outliner(label, marks), done)

    def _painted(self) -> None:
        def commit() -> None:
            self.session.commit(by_hand=True)
            self.refresh()

        QTimer.singleShot(0, commit)  # some of napari's tools announce a change before they make it

    def _report(self) -> None:
        part = self.session.parts[self._label]
        advice = part.reason or "Click to add, or Shift-click to remove."
        self.say(f"{part.name}: {self.session.size(self._label)}. {advice}")

    def adopt_newest(self) -> None:
        """Take up a scan that napari's own menus have opened."""
        scans = [layer for layer in self._viewer.layers if SCAN_KEY in layer.metadata]
        fresh = [layer for layer in scans if layer not in self._seen]
        self._seen = scans
        if fresh and self.may_discard():
            self._adopt(fresh[-1])
        elif fresh:
            self._viewer.layers.remove(fresh[-1])

    def _adopt(self, layer: Any) -> None:
        if self._open and self._open[2] == layer:
            return
        self.jobs.cancel()
        self._seen.append(layer)
        names = self.session.mask.names if self._open else {}
        if self._open:
            self.canvas.close()
            if self._open[2] in self._viewer.layers:
                self._viewer.layers.remove(self._open[2])
        scan = layer.metadata[SCAN_KEY]
        session = Session(scan)
        # The next scan of a study needs the same names.
        for label, name in names.items():
            session.add(name, label)
        canvas = Canvas(self._viewer, session, self.mark, self._painted, self.say)
        self._open = session, canvas, layer
        canvas.structures.bind_key("Control-Z", lambda _: self.undo(), overwrite=True)
        canvas.structures.bind_key("Control-Shift-Z", lambda _: None, overwrite=True)
        window = self.controls.windows
        if not (is_ct(scan) and WINDOWS[window.currentText()]):
            window.setCurrentText("CT soft tissue" if is_ct(scan) else "Full range")
        self.set_window(window.currentText())
        self.controls.planes.setEnabled(layer.ndim == 3)
        canvas.look("Axial")
        self._viewer.dims.point = layer.data_to_world([length // 2 for length in layer.data.shape])
        if layer.ndim == self._viewer.dims.ndim == 3:
            self._viewer.dims.axis_labels = "to feet", "to back", "to left"
        self._viewer.reset_view()
        self.refresh()
        self.use("Click")
        if not scan.grid.calibrated:
            self.say(NO_SPACING)

    def _show_plane(self, _: object) -> None:
        self.controls.planes.setCurrentIndex(self._viewer.dims.order[0] if self._viewer.dims.ndim == 3 else 0)

    def _note_progress(self, step: ps.Step | None) -> None:
        """The bar is drawn on a timer: each drawing repaints the window, which takes a third of a click."""
        self._step = step
        if step is None:
            self._ticker.stop()
            self._show_progress()
        elif not self._ticker.isActive():
            self._ticker.start(_TICK_MS)

    def _show_progress(self) -> None:
        self.controls.buttons["Cancel"].setEnabled(self._step is not None)
        self.controls.progress.setValue(round(100 * self._step.fraction) if self._step else 0)
        if self._step:
            self.say(f"{self._step.stage.capitalize()}...")

    def _show_failure(self, error: Exception) -> None:
        self.refresh()
        self.say(str(error) if isinstance(error, ps.InputError) else f"That failed: {error!r}")
