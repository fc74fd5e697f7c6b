"""The panel's widgets, laid out."""

from typing import Any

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
    """Lays itself out on ``parent``. ``buttons`` are found by their text."""

    def __init__(self, parent: QWidget) -> None:
        self.buttons: dict[str, QPushButton] = {}
        self.windows, self.planes, self.table = QComboBox(), QComboBox(), StructureTable()
        self.message, self.training = _label(), _label()
        self.progress, self.classes = QProgressBar(), QSpinBox()
        self.windows.addItems(WINDOWS)
        self.planes.addItems(PLANES)
        self.classes.setRange(2, 20)
        self.classes.setValue(3)
        self.classes.setSuffix(" classes")
        self.message.setMinimumHeight(3 * self.message.fontMetrics().lineSpacing())
        self.progress.setTextVisible(False)
        groups: dict[str, list[list[Any]]] = {
            "Scan": [["Open file", "Open folder"], [self.windows, self.planes]],
            "Structures": [
                list(HINTS),
                [self.table],
                ["New", "Delete", "Undo"],
                ["Open mask", "Save mask"],
                ["Classify tissue", self.classes],
            ],
            "Learn": [
                ["1 Add to training", "2 Train"],
                ["3 Next scan", "4 Apply model"],
                [self.training],
                ["Training folder", "Open model"],
            ],
        }
        layout = QVBoxLayout(parent)
        layout.addWidget(self.message)
        layout.addLayout(self._row([self.progress, "Cancel"]))
        for title, rows in groups.items():
            layout.addWidget(group := QGroupBox(title), int(title == "Structures"))
            column = QVBoxLayout(group)
            for row in rows:
                column.addLayout(self._row(row))
        self._tools = QButtonGroup(parent)
        for tool in HINTS:
            self.buttons[tool].setCheckable(True)
            self._tools.addButton(self.buttons[tool])

    def _row(self, widgets: list[QWidget | str]) -> QHBoxLayout:
        """Text becomes a button."""
        row = QHBoxLayout()
        for each in widgets:
            row.addWidget(self.buttons.setdefault(each, QPushButton(each)) if isinstance(each, str) else each)
        return row


def _label() -> QLabel:
    """Names of files and structures stay plain text."""
    label = QLabel()
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setWordWrap(True)
    return label
