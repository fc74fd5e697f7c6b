"""The dock widget: the editor and its files, with each control connected."""

from collections.abc import Callable
from functools import partial

import napari

from priorseg.napari.canvas import HINTS
from priorseg.napari.editor import Editor
from priorseg.napari.files import Files


class Panel(Editor):
    def __init__(self, viewer: "napari.viewer.Viewer") -> None:
        super().__init__(viewer)
        self.files = files = Files(self)
        actions: dict[str, Callable[[], object]] = {
            **{tool: partial(self.use, tool) for tool in HINTS},
            "Cancel": self.cancel,
            "Open file": files.open_scan,
            "Open folder": partial(files.open_scan, folder=True),
            "New": self.add,
            "Delete": self.delete,
            "Undo": self.undo,
            "Open mask": files.open_mask,
            "Save mask": files.save,
            "Classify tissue": self.classify,
            "1 Add to training": files.add_to_training,
            "2 Train": files.train,
            "3 Next scan": files.open_next,
            "4 Apply model": self.apply_model,
            "Training folder": files.choose_folder,
            "Open model": files.open_model,
        }
        for text, button in self.controls.buttons.items():
            button.clicked.connect(lambda _=False, action=actions[text]: self.guarded(action)())
        self.controls.windows.currentTextChanged.connect(self.guarded(self.set_window))
        self.controls.planes.textActivated.connect(self.guarded(lambda plane: self.canvas.look(plane)))
        self.controls.table.chosen.connect(self.choose)
        self.controls.table.renamed.connect(self.guarded(self.rename))
        self.adopt_newest()

    def may_discard(self) -> bool:
        return self.files.may_discard()
