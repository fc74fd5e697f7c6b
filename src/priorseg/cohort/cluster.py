"""Workers on a Dask cluster."""

import pickle
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from priorseg.cohort.case import Recipe, Row, failure, run_case
from priorseg.cohort.tasks import Task
from priorseg.errors import InputError

_IN_FLIGHT = 512
PATIENCE_S = 600  # with no worker at all, as when they are still queued


def run_on_cluster(tasks: Sequence[Task], recipe: Recipe, address: str) -> Iterator[tuple[Task, list[Row]]]:
    """Each task with its rows, as it finishes. Workers must see the same files under the same paths."""
    try:
        import distributed
    except ImportError as error:
        raise InputError(
            '--scheduler needs Dask. Install it with: pip install "priorseg[cluster]"'
        ) from error
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}. Check that it is running.") from error
    with client:
        # As the result of a task, the model travels once, and is made again if its worker dies.
        shared = client.submit(pickle.loads, pickle.dumps(recipe))
        waiting, running, staffed = iter(tasks), {}, time.monotonic()  # type: Iterator[Task], dict[Any, Task], float
        while True:
            for task in islice(waiting, _IN_FLIGHT - len(running)):
                running[client.submit(_run, pickle.dumps(task), shared, pure=False)] = task
            if not running:
                return
            with suppress(TimeoutError):
                distributed.wait(list(running), 1, "FIRST_COMPLETED")
            for future in [future for future in running if future.done()]:
                yield running.pop(future), _rows(future)
            if running and client.status == "running" and client.nthreads():
                staffed = time.monotonic()
            elif time.monotonic() - staffed > PATIENCE_S:
                raise InputError(f"The cluster at {address} has no workers. Start some, and run again.")


def _run(task: bytes, recipe: Recipe) -> list[Row]:
    """The task comes as bytes because Dask would take a dataclass apart."""
    return run_case(pickle.loads(task), recipe)


def _rows(future: Any) -> list[Row]:
    try:
        rows: list[Row] = future.result()
    except Exception as error:  # a killed worker, a lost scheduler, or a worker without priorseg
        return failure(
            f"The cluster lost this case ({type(error).__name__}). See the workers' logs, and run again."
        )
    return rows
