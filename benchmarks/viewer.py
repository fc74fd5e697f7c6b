"""From a click to the outline and the table, in the real napari window. Needs a display, or xvfb-run."""

import time
from argparse import Namespace

import napari
import numpy as np
from qtpy.QtCore import QEventLoop, QTimer

import priorseg as ps
from benchmarks.guided_cases import cases
from benchmarks.tables import print_header, print_row
from priorseg.io.options import Options
from priorseg.napari.launch import open_window
from priorseg.napari.panel import Panel
from priorseg.prompts import Prompt


def click_seconds(panel: Panel, scan: ps.Image, click: np.ndarray) -> float:
    panel.show_scan(scan, None)
    QTimer.singleShot(500, (loop := QEventLoop()).quit)
    loop.exec()
    panel.jobs.progressed.connect(quit_at_end := lambda step: step or loop.quit())
    start = time.perf_counter()
    panel.mark(Prompt(len(click), seeds=(click[None],)))
    loop.exec()
    seconds = time.perf_counter() - start
    panel.jobs.progressed.disconnect(quit_at_end)
    panel.session.unsaved = False
    return seconds


def run(options: Namespace) -> None:
    kidneys = [each for each in cases(options.data / "btcv", (3, 4)) if each.truth.shape[0] == 512]
    panel, random = open_window(None, None, Options()), np.random.default_rng(0)
    print_header("Click on a kidney", "Cases", "Median, s", "Slowest, s")
    for name, views in (
        ("512x512 CT", kidneys),
        ("One slice of it", [each.largest_slice() for each in kidneys]),
    ):
        times = [click_seconds(panel, each.scan, each.click(random)) for each in views]
        print_row(name, len(times), float(np.median(times)), max(times))
    napari.current_viewer().close()
