"""Worker processes on this machine.

Each is a plain child process with a pipe of its own. A pool from the standard library would lose every
running case when one worker is killed, and would need a main guard in the caller's script.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

from priorseg.cohort import worker as program
from priorseg.cohort.case import run_case
from priorseg.cohort.recipe import Recipe
from priorseg.cohort.rows import Row, failure
from priorseg.cohort.tasks import Task
from priorseg.parallel import thread_count

_MOST_JOBS = 8  # by default, since each holds a scan in memory


def run_here(tasks: Sequence[Task], recipe: Recipe, jobs: int | None) -> Iterator[tuple[Task, list[Row]]]:
    """Each task with its rows, as it finishes. Closing the iterator stops the workers."""
    jobs = min(jobs or min(thread_count(), _MOST_JOBS), len(tasks))
    results: SimpleQueue[tuple[Task, list[Row]]] = SimpleQueue()
    waiting, workers = (
        list(reversed(tasks)),
        [_Worker(recipe, max(thread_count() // jobs, 1)) for _ in range(jobs)],
    )

    def serve(worker: _Worker) -> None:
        with suppress(IndexError):
            while task := waiting.pop():
                results.put((task, worker.run(task)))

    servers = [threading.Thread(target=serve, args=[worker], daemon=True) for worker in workers]
    try:
        for server in servers:
            server.start()
        yield from (_next(results) for _ in tasks)
    finally:
        waiting.clear()
        for worker, server in zip(workers, servers, strict=True):
            while server.is_alive():
                worker.kill()
                server.join(0.05)
            worker.close()


def _next(results: SimpleQueue[tuple[Task, list[Row]]]) -> tuple[Task, list[Row]]:
    while True:
        with suppress(Empty):  # on Windows, Ctrl-C does not end a wait that has no limit
            return results.get(timeout=0.2)


class _Worker:
    """A process that starts when it is needed, and again after it has died."""

    def __init__(self, recipe: Recipe, threads: int) -> None:
        self._recipe, self._threads = recipe, threads
        self._process: Any = None

    def run(self, task: Task) -> list[Row]:
        try:
            if self._process is None or self._process.poll() is not None:
                self._start()
            program.send(self._process.stdin, task)
            rows: list[Row] = pickle.load(self._process.stdout)
            return rows
        except Exception:  # a broken pipe has many errors, and the batch waits for an answer
            return failure(
                f"Its worker died (exit status {self.close()}), perhaps for lack of memory. "
                "Run again, with fewer jobs if it happens twice."
            )

    def kill(self) -> None:
        if process := self._process:
            process.kill()

    def close(self) -> int | None:
        process, self._process = self._process, None
        if process:
            with suppress(OSError), process:
                process.kill()
        return process and process.wait()

    def _start(self) -> None:
        self.close()
        environment = {"NUMBA_NUM_THREADS": str(self._threads), "OPENBLAS_NUM_THREADS": "1"}
        # In a session of its own, Ctrl-C reaches only the parent. -P keeps the user's folder off the path.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", program.__name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | environment | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            start_new_session=True,
        )
        program.send(self._process.stdin, partial(run_case, recipe=self._recipe))
