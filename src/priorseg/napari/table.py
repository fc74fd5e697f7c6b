"""The list of structures."""

from qtpy.QtCore import Qt, Signal
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QTableWidget, QTableWidgetItem

from priorseg.image.colours import colour
from priorseg.session import Session


class StructureTable(QTableWidget):
    chosen = Signal(int)
    renamed = Signal(int, str)

    def __init__(self) -> None:
        super().__init__(0, 3)
        self._labels: list[int] = []
        self.setHorizontalHeaderLabels(["Name", "Size", "Confidence"])
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.verticalHeader().hide()
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.horizontalHeader().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.currentCellChanged.connect(lambda row, *_: row >= 0 and self.chosen.emit(self._labels[row]))
        self.itemChanged.connect(lambda item: self.renamed.emit(self._labels[item.row()], item.text()))

    def fill(self, session: Session, current: int) -> None:
        self.blockSignals(True)
        self._labels = list(session.parts)
        self.setRowCount(len(self._labels))
        for row, (label, part) in enumerate(session.parts.items()):
            status = part.status if part.confidence is None else f"{part.confidence:.2f} {part.status}"
            for column, text in enumerate([part.name, session.size(label), status]):
                if (item := self.item(row, column)) is None:
                    self.setItem(row, column, item := QTableWidgetItem())
                item.setText(text)
                if column:
                    item.setFlags(item.flags() & ~Qt.ItemFlag.ItemIsEditable)
                else:
                    item.setData(Qt.ItemDataRole.DecorationRole, QColor(colour(label - 1)))
        self.setCurrentCell(self._labels.index(current), 0)
        self.blockSignals(False)
