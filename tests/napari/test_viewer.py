"""The real napari window, driven by Qt's own mouse events. It needs the napari extra and a display."""

import os
import sys
import threading

import numpy as np
import pytest

import priorseg as ps
from priorseg.io.options import Options
from tests.hospital import write_series
from tests.phantoms import ball, chest, dice, noisy

napari = pytest.importorskip("napari")
pytest.importorskip("pytestqt")
if sys.platform == "linux" and "DISPLAY" not in os.environ:
    pytest.skip("there is no display", allow_module_level=True)

from qtpy.QtCore import QPoint, Qt  # noqa: E402
from qtpy.QtWidgets import QFileDialog, QInputDialog, QMessageBox  # noqa: E402

from priorseg.napari.launch import open_window  # noqa: E402

SHAPE, SPACING = (70, 20, 60), (0.8, 3.0, 1.1)
# Stored toward the right, the head and the back: unlike the screen on every axis.
AFFINE = np.array([[0.8, 0, 0, -20], [0, 0, -1.1, 35], [0, 3.0, 0, 100], [0, 0, 0, 1]])
CENTRES = (18, 7, 16), (50, 12, 42)
BALLS = [ball(SHAPE, centre, 9, SPACING) for centre in CENTRES]
SHIFT, ANSWER = Qt.KeyboardModifier.ShiftModifier, QMessageBox.StandardButton


class User:
    def __init__(self, qtbot, viewer, panel):
        self.qtbot, self.viewer, self.panel = qtbot, viewer, panel
        self.screen = viewer.window._qt_viewer.canvas

    @property
    def labels(self):
        return self.panel.session.labels

    def press(self, text):
        self.qtbot.mouseClick(self.panel.controls.buttons[text], Qt.MouseButton.LeftButton)
        self.wait()

    def wait(self):
        self.qtbot.wait(20)
        self.qtbot.waitUntil(lambda: not self.panel.jobs.busy, timeout=180_000)

    def pixel(self, voxel):
        """Scroll to a voxel and say where it is on the screen, judging by the layer's data alone."""
        layer, scan = self.panel.canvas.structures, self.panel.session.scan
        marked = np.zeros(scan.grid.shape, bool)
        marked[tuple(voxel)] = True
        world = np.array(layer.data_to_world(np.argwhere(self.panel.canvas._display.shown(marked))[0]))
        for axis in self.viewer.dims.not_displayed:
            self.viewer.dims.set_point(axis, world[axis])
        self.qtbot.wait(30)
        x, y, _, scale = self.screen.view.scene.transform.map(world[list(self.viewer.dims.displayed)][::-1])
        return QPoint(round(x / scale), round(y / scale))

    def drag(self, *voxels, keys=Qt.KeyboardModifier.NoModifier):
        points = [self.pixel(voxel) for voxel in voxels]
        self.qtbot.mousePress(self.screen.native, Qt.MouseButton.LeftButton, keys, points[0])
        for point in points[1:]:
            self.qtbot.wait(40)
            self.qtbot.mouseMove(self.screen.native, point)
            self.qtbot.wait(40)
        self.qtbot.mouseRelease(self.screen.native, Qt.MouseButton.LeftButton, keys, points[-1])
        self.wait()


@pytest.fixture
def user(qtbot, tmp_path):
    ps.write(tmp_path / "scan.nii.gz", ps.Image(noisy(1.0 * (BALLS[0] | BALLS[1])), AFFINE))
    panel = open_window(tmp_path / "scan.nii.gz", None, Options())
    viewer = napari.current_viewer()
    viewer.window.resize(1300, 900)
    qtbot.wait(200)
    viewer.reset_view()
    yield User(qtbot, viewer, panel)
    panel.session.unsaved = False
    viewer.close()


def test_a_click_on_a_flipped_anisotropic_scan_outlines_what_is_under_it(user, tmp_path):
    left_and_front, right_and_back = (user.pixel(centre) for centre in CENTRES)
    across, down = left_and_front.x() - right_and_back.x(), right_and_back.y() - left_and_front.y()
    assert (across > 0, down / across) == (True, pytest.approx(26 * 1.1 / (32 * 0.8), rel=0.02))
    user.drag(CENTRES[0])
    assert dice(user.labels, BALLS[0]) > 0.95
    user.drag(CENTRES[1])
    assert dice(user.labels, BALLS[0] | BALLS[1]) > 0.95
    user.drag(CENTRES[0], keys=SHIFT)
    assert dice(user.labels, BALLS[1]) > 0.95
    for _ in range(2):
        user.press("Undo")
    assert dice(user.labels, BALLS[0]) > 0.95
    user.panel.controls.table.item(0, 0).setText("<b>left</b>")
    user.press("New")
    user.drag(CENTRES[1])
    assert float(user.panel.controls.table.item(1, 1).text()[:-3]) == pytest.approx(3.05, abs=0.2)
    user.panel.files.save(tmp_path / "mask.seg.nrrd")
    saved = ps.read(tmp_path / "mask.seg.nrrd")
    assert (saved.grid == ps.Grid(SHAPE, AFFINE), saved.names[1]) == (True, "<b>left</b>")
    assert np.array_equal(saved, user.labels)


def test_two_drags_make_a_box_in_3d(user):
    user.press("Box")
    user.drag((4, 7, 6), (20, 7, 20), (32, 7, 26))
    assert (user.viewer.dims.order, user.labels.any()) == ((1, 0, 2), False)
    user.drag((18, 3, 16), (18, 8, 16), (20, 11, 16))
    assert user.panel.session.parts[1].marks.box == ((4, 3, 6), (33, 12, 27))
    assert (user.viewer.dims.order, dice(user.labels, BALLS[0]) > 0.95) == ((0, 1, 2), True)


def test_scribbles_and_the_brush_mend_a_mask_and_are_undone(user):
    bitten = BALLS[0] & (np.indices(SHAPE)[0] < 24)
    user.panel.take(user.panel.session.scan.with_array(bitten.astype(np.uint8)))
    user.press("Scribble")
    user.drag((26, 7, 14), (26, 7, 18))
    assert dice(user.labels, BALLS[0]) > dice(bitten, BALLS[0]) + 0.04
    mended = user.labels.copy()
    user.press("Brush")
    user.drag((60, 7, 8))
    assert (user.labels[60, 7, 8], user.panel.session.parts[1].status) == (1, "edited")
    user.press("Undo")
    assert np.array_equal(user.labels, mended)


def test_work_runs_off_the_interface_and_can_be_cancelled(user, monkeypatch):
    started, threads = threading.Event(), []

    def endless(*_, progress, **__):
        threads.append(threading.current_thread())
        while not started.set():
            progress(ps.Step("waiting", 0.5))
            threading.Event().wait(0.01)

    monkeypatch.setattr(ps, "tissue", endless, raising=False)
    user.panel.classify()
    user.qtbot.waitUntil(lambda: user.panel.controls.progress.value() == 50)
    user.press("Cancel")
    assert (threads[0] is threading.main_thread(), user.labels.any()) == (False, False)
    monkeypatch.undo()
    user.panel.controls.classes.setValue(2)
    user.press("Classify tissue")
    assert dice(user.labels == 2, BALLS[0] | BALLS[1]) > 0.9


def test_unsaved_work_is_not_lost_without_a_question(user, monkeypatch, tmp_path):
    user.drag(CENTRES[0])
    monkeypatch.setattr(QMessageBox, "question", lambda *_: ANSWER.Cancel)
    user.viewer.window._qt_window.close()
    user.viewer.open_sample("priorseg", "mr")
    user.wait()
    assert (user.panel.isVisible(), user.labels.any(), [each.name for each in user.viewer.layers]) == (
        True,
        True,
        ["scan.nii.gz", "structures", "marks"],
    )
    monkeypatch.setattr(QMessageBox, "question", lambda *_: ANSWER.Save)
    monkeypatch.setattr(
        QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "scan.nii.gz"), "*.nii.gz")
    )
    user.press("Save mask")
    assert "the scan itself" in user.panel.controls.message.text()
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "kept"), "*.mha"))
    user.viewer.open_sample("priorseg", "ct")
    user.wait()
    assert dice(ps.read(tmp_path / "kept.mha"), BALLS[0]) > 0.95
    assert (user.labels.shape, user.panel.controls.windows.currentText()) == (
        (160, 120, 50),
        "CT soft tissue",
    )


def test_several_series_are_offered_and_napari_opens_dicom(user, monkeypatch, tmp_path):
    for number in 3, 4:
        write_series(
            tmp_path / "pacs" / str(number), np.full((9, 8, number), number, np.int16), SeriesNumber=number
        )
    monkeypatch.setattr(QInputDialog, "getItem", lambda *given: (given[3][1], True))
    user.panel.files.open_scan(tmp_path / "pacs")
    user.wait()
    assert user.labels.shape == (9, 8, 4)
    (layer,) = user.viewer.open(tmp_path / "pacs" / "3", plugin="priorseg")
    user.wait()
    assert (user.labels.shape, tuple(layer.scale)) == ((9, 8, 3), pytest.approx((2, 0.8, 0.7)))


def test_the_loop_from_one_labelled_scan_to_the_next(user, monkeypatch, tmp_path):
    for seed in 1, 2:
        ps.write(tmp_path / "study" / f"p{seed}.nii", chest(seed)[0])
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path / "training"))
    user.panel.files.open_scan(tmp_path / "study" / "p1.nii")
    user.wait()
    user.drag(np.median(np.argwhere(chest(1)[1][:36] == 200), axis=0).astype(int))
    user.panel.controls.table.item(0, 0).setText("lung")
    for step in "1 Add to training", "2 Train", "3 Next scan", "4 Apply model":
        user.press(step)
    assert dice(user.labels[:36], chest(2)[1][:36] == 200) > 0.9
    name, _, verdict = (user.panel.controls.table.item(0, column).text() for column in range(3))
    assert (name, 0.5 < float(verdict.split()[0]) <= 1) == ("lung", True)
    for step in "1 Add to training", "1 Add to training", "2 Train":
        user.press(step)
    assert ps.load_model(tmp_path / "training" / "model.psm").structures[0].cases == 2
