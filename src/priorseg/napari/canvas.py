"""The layers of a session, and what the mouse does on them."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from napari.utils.colormaps import DirectLabelColormap

from priorseg.image.box import Box
from priorseg.image.colours import colour
from priorseg.napari.layers import Display
from priorseg.prompts import Prompt
from priorseg.session import Session

PLANES = {"Axial": (0, 1, 2), "Coronal": (1, 0, 2), "Sagittal": (2, 0, 1)}
HINTS = {
    "Click": "Click in the object. Click again to add, and Shift-click to remove. Drag to pan.",
    "Box": "Drag a box around the object, where it is widest.",
    "Scribble": "Draw on what is missing, and Shift-draw on what is too much.",
    "Brush": "Paint the structure by hand. The layer controls at the left have the size and the eraser.",
}
_BOX, _INSIDE, _OUTSIDE = 1, 2, 3
_CLICK_PIXELS = 4  # a press that moves further is a drag
_DOT_SHARE = 1 / 150  # of the scan's width


class Canvas:
    """``marked`` hears each finished prompt, ``painted`` each stroke of the brush, and ``say`` each hint."""

    def __init__(
        self, viewer: Any, session: Session,
        marked: Callable[[Prompt], None], painted: Callable[[], None], say: Callable[[str], None],
    ) -> None:  # fmt: skip
        self._viewer, self._marked, self._say = viewer, marked, say
        self._grid, self._display = session.scan.grid, Display(session.scan.grid)
        self._marks, self._drawn = np.zeros(self._grid.shape, np.uint8, "F"), list[Box]()
        self._shown_marks, self._tool = Prompt(self._grid.ndim), "Click"
        self._first_drag: tuple[np.ndarray, tuple[int, ...], tuple[float, ...]] | None = None
        colours = {None: "transparent"} | {label: colour(label - 1) for label in range(1, 256)}
        self.structures = self._layer("structures", session.labels, colours, opacity=0.4)
        colours = {None: "transparent", _BOX: "white", _INSIDE: "lime", _OUTSIDE: "red"}
        self._marks_layer = self._layer("marks", self._marks, colours, opacity=1.0)
        self._marks_layer.contour, self._marks_layer.editable = 1, False
        self.structures.events.paint.connect(lambda _: painted())
        viewer.mouse_drag_callbacks.append(self._dragged)

    @property
    def layers(self) -> list[Any]:
        return [self.structures, self._marks_layer]

    def close(self) -> None:
        self._viewer.mouse_drag_callbacks.remove(self._dragged)
        for layer in (layer for layer in self.layers if layer in self._viewer.layers):
            self._viewer.layers.remove(layer)

    def use(self, tool: str) -> None:
        self._tool, self._first_drag = tool, None
        self.show(self._shown_marks)
        self._viewer.layers.selection.active = self.structures
        self.structures.mode = "paint" if tool == "Brush" else "pan_zoom"
        self.structures.mouse_pan = tool == "Click"
        self._say(HINTS[tool])

    def look(self, plane: str) -> None:
        if self.structures.ndim == self._viewer.dims.ndim == 3:
            self._viewer.dims.order = PLANES[plane]

    def go_to(self, label: int) -> None:
        """Show the middle of a structure, unless it is in sight."""
        inside, hidden = self.structures.data == label, self._viewer.dims.not_displayed
        place = np.rint(self.structures.world_to_data(self._viewer.dims.point)).astype(int)
        if hidden and inside.any() and not inside.take(place[hidden[0]], hidden[0], mode="clip").any():
            self._viewer.dims.point = self.structures.data_to_world(np.sum(Box.around(inside), axis=0) // 2)

    def show(self, marks: Prompt) -> None:
        """Redraw the structures, and these marks. A layer that the user has closed comes back."""
        for layer in (layer for layer in self.layers if layer not in self._viewer.layers):
            self._viewer.layers.append(layer)
        self._shown_marks = marks
        self._draw(marks)
        self.structures.refresh()

    def _layer(self, name: str, array: np.ndarray, colours: dict[Any, str], opacity: float) -> Any:
        colormap = DirectLabelColormap(color_dict=colours)
        shown = self._display.shown(array)
        return self._viewer.add_labels(
            shown, name=name, colormap=colormap, opacity=opacity, **self._display.placing
        )

    def _draw(self, marks: Prompt) -> None:
        spacing = np.array(self._grid.spacing)
        dot = np.rint(_DOT_SHARE * np.sort(spacing * self._grid.shape)[-2] / spacing)
        blocks = [(marks.box, _BOX)] if marks.box else []
        for strokes, value in (marks.seeds, _INSIDE), (marks.avoid, _OUTSIDE):
            blocks += [
                (Box.of_points(voxel[None]).grown(dot), value) for stroke in strokes for voxel in stroke
            ]
        blocks = [(box.clipped(Box.whole(self._grid.shape)), value) for box, value in blocks]
        for box, value in [*((box, 0) for box in self._drawn), *blocks]:
            self._marks[box.slices] = value
        self._drawn = [box for box, _ in blocks]
        self._marks_layer.refresh()

    def _dragged(self, viewer: Any, event: Any) -> Iterator[None]:
        if self.structures.mode != "pan_zoom" or viewer.dims.ndisplay != 2 or event.button != 1:
            return
        path, pressed, removing = [self._place(event)], np.array(event.pos), "Shift" in event.modifiers
        moved, on_scan = False, Box.whole(self.structures.data.shape).holds(np.rint(path))[0]
        yield
        while event.type == "mouse_move":
            moved |= bool(np.abs(event.pos - pressed).max() > _CLICK_PIXELS)
            path.append(self._place(event))
            if self._tool != "Click":
                self._draw(self._shown_marks.then(self._as_marks(path, removing)))
            yield
        if self._tool == "Box" and moved:
            self._boxed(np.array([path[0], path[-1]]))
        elif self._tool == "Scribble" or (self._tool == "Click" and on_scan and not moved):
            self._marked(self._as_marks(path if self._tool == "Scribble" else path[:1], removing))

    def _place(self, event: Any) -> np.ndarray:
        return np.array(self.structures.world_to_data(event.position))

    def _voxels(self, places: Any) -> np.ndarray:
        return self._display.voxel(np.clip(places, 0, np.subtract(self.structures.data.shape, 1)))

    def _box(self, corners: Any) -> Prompt:
        return Prompt(self._grid.ndim, (Box.of_points(self._voxels(corners)),))

    def _as_marks(self, path: list[np.ndarray], removing: bool) -> Prompt:
        if self._tool == "Box":
            return self._box([path[0], path[-1]])
        steps = [
            np.linspace(one, other, int(2 * np.abs(other - one).max()) + 2) for one, other in pairwise(path)
        ]
        stroke = np.unique(self._voxels(np.concatenate([path[:1], *steps])), axis=0)
        return (
            Prompt(self._grid.ndim, avoid=(stroke,)) if removing else Prompt(self._grid.ndim, seeds=(stroke,))
        )

    def _boxed(self, corners: np.ndarray) -> None:
        """In 3-D, the first drag turns the view side on, and the second gives the depth."""
        dims = self._viewer.dims
        if self._first_drag:
            (first, order, point), self._first_drag = self._first_drag, None
            first[:, order[0]] = corners[:, order[0]]
            corners, dims.order, dims.point = first, order, point
        elif self.structures.ndim == 3:
            self._first_drag = corners, dims.order, dims.point
            deep = corners.copy()
            deep[:, dims.order[0]] = 0, self.structures.data.shape[dims.order[0]]
            self._draw(self._box(deep))
            dims.point = self.structures.data_to_world(corners.mean(axis=0))
            self.look("Coronal" if dims.order[0] == 0 else "Axial")
            self._say("Now drag along the white band, from one end of the object to the other.")
            return
        self._marked(self._box(corners))
