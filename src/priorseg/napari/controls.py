"""The panel's buttons, and what each calls."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import (
    QButtonGroup,
    QComboBox,
    QGroupBox,
    QHBoxLayout,
    QLabel,
    QProgressBar,
    QPushButton,
    QSpinBox,
    QVBoxLayout,
    QWidget,
)

from priorseg.napari.canvas import HINTS, PLANES
from priorseg.napari.table import StructureTable

if TYPE_CHECKING:
    from priorseg.napari.panel import Panel

# Level and width in Hounsfield units.
WINDOWS = {
    "Full range": None,
    "CT soft tissue": (50, 400),
    "CT liver": (80, 200),
    "CT lung": (-600, 1500),
    "CT bone": (400, 1800),
    "CT brain": (40, 80),
}


class Controls:
    """Lays itself out on the panel. ``buttons`` are found by their text."""

    def __init__(self, panel: Panel) -> None:
        self._panel, files = panel, panel.files
        self.buttons: dict[str, QPushButton] = {}
        self.windows, self.planes, self.table = QComboBox(), QComboBox(), StructureTable()
        self.message, self.training, self.progress, self.classes = (
            _label(),
            _label(),
            QProgressBar(),
            QSpinBox(),
        )
        self.windows.addItems(WINDOWS)
        self.windows.currentTextChanged.connect(panel.guarded(panel.set_window))
        self.planes.addItems(PLANES)
        self.planes.textActivated.connect(panel.guarded(lambda plane: panel.canvas.look(plane)))
        self.table.chosen.connect(panel.choose)
        self.table.renamed.connect(panel.guarded(panel.rename))
        self.classes.setRange(2, 20)
        self.classes.setValue(3)
        self.classes.setSuffix(" classes")
        self.message.setMinimumHeight(3 * self.message.fontMetrics().lineSpacing())
        self.progress.setTextVisible(False)
        button, layout = self._button, QVBoxLayout(panel)
        tools, self._tools = [button(tool, partial(panel.use, tool)) for tool in HINTS], QButtonGroup(panel)
        for tool in tools:
            tool.setCheckable(True)
            self._tools.addButton(tool)
        groups: dict[str, list[list[Any]]] = {
            "Scan": [
                [
                    button("Open file", files.open_scan),
                    button("Open folder", partial(files.open_scan, folder=True)),
                ],
                [self.windows, self.planes],
            ],
            "Structures": [
                tools,
                [self.table],
                [button("New", panel.add), button("Delete", panel.delete), button("Undo", panel.undo)],
                [button("Open mask", files.open_mask), button("Save mask", files.save)],
                [button("Classify tissue", panel.classify), self.classes],
            ],
            "Learn": [
                [button("1 Add to training", files.add_to_training), button("2 Train", files.train)],
                [button("3 Next scan", files.open_next), button("4 Apply model", panel.apply_model)],
                [self.training],
                [button("Training folder", files.choose_folder), button("Open model", files.open_model)],
            ],
        }
        layout.addWidget(self.message)
        layout.addLayout(_row([self.progress, button("Cancel", panel.cancel)]))
        for title, rows in groups.items():
            layout.addWidget(group := QGroupBox(title), int(title == "Structures"))
            column = QVBoxLayout(group)
            for row in rows:
                column.addLayout(_row(row))

    def _button(self, text: str, action: Callable[[], object]) -> QPushButton:
        self.buttons[text] = QPushButton(text)
        self.buttons[text].clicked.connect(lambda: self._panel.guarded(action)())
        return self.buttons[text]


def _row(widgets: list[QWidget]) -> QHBoxLayout:
    row = QHBoxLayout()
    for widget in widgets:
        row.addWidget(widget)
    return row


def _label() -> QLabel:
    """Names of files and structures stay plain text."""
    label = QLabel()
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setWordWrap(True)
    return label
