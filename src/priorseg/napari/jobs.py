"""Work off the interface's thread, one job after another, with progress and cancel."""

import threading
from collections import deque
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from qtpy.QtCore import QObject, Signal

import priorseg as ps
from priorseg.progress import Progress

Work = Callable[[Progress], Any]


class Jobs(QObject):
    """``progressed`` gives a ``Step``, or None when all is done. ``failed`` gives the exception."""

    progressed = Signal(object)
    failed = Signal(object)
    _ended = Signal(object, object, object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._waiting: deque[tuple[Callable[[], Work], Callable[[Any], object]]] = deque()
        self._cancelled: threading.Event | None = None
        self._ended.connect(self._end)

    @property
    def busy(self) -> bool:
        return self._cancelled is not None

    def add(self, plan: Callable[[], Work], done: Callable[[Any], object]) -> None:
        """``plan`` is called in its turn, so it sees what earlier jobs did. ``done`` gets the result."""
        self._waiting.append((plan, done))
        self._start()

    def cancel(self) -> None:
        self._waiting.clear()
        if self._cancelled:
            self._cancelled.set()

    def _start(self) -> None:
        while self._waiting and not self.busy:
            plan, done = self._waiting.popleft()
            try:
                work = plan()
            except ps.InputError as error:
                self.failed.emit(error)
                continue
            self._cancelled = threading.Event()
            self.progressed.emit(ps.Step("working", 0.0))
            threading.Thread(target=self._run, args=[work, done, self._cancelled], daemon=True).start()
        if not self.busy:
            self.progressed.emit(None)

    def _run(self, work: Work, done: Callable[[Any], object], cancelled: threading.Event) -> None:
        def progress(step: ps.Step) -> None:
            if cancelled.is_set():
                raise ps.Cancelled
            self.progressed.emit(step)

        try:
            ending = done, work(progress), None
        except Exception as error:
            ending = done, None, error  # type: ignore[assignment]
        self._ended.emit(*ending)

    def _end(self, done: Callable[[Any], object], result: Any, error: Exception | None) -> None:
        cancelled, self._cancelled = self._cancelled, None
        try:
            if cancelled and not cancelled.is_set():
                self.failed.emit(error) if error else done(result)
        except ps.InputError as refusal:
            self.failed.emit(refusal)
        finally:
            self._start()


@cache
def warm_up() -> None:
    """Load or compile the kernels of a click, so that the user's first one is as quick as the rest."""
    for shape in (40, 40), (24, 24, 24):
        offsets = np.indices(shape) - shape[0] / 2
        ball = np.sqrt((offsets**2).sum(axis=0)) < shape[0] / 4
        ps.segment(ball + np.random.default_rng(0).normal(0, 0.1, shape), points=[np.array(shape) // 2])
