"""Workers on a Dask cluster."""

import asyncio
import logging
import pickle
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any

from priorseg.cohort.case import run_case
from priorseg.cohort.identity import build
from priorseg.cohort.recipe import Recipe
from priorseg.cohort.rows import Row, failure
from priorseg.cohort.tasks import Task
from priorseg.errors import InputError

_IN_FLIGHT = 512
_POLL_S, _ROLL_CALL_S = 0.05, 2
_ANSWER_S = 60  # of a scheduler that has hung, or whose machine has gone
PATIENCE_S = 600  # with no worker at all, as when they are still queued


def run_on_cluster(tasks: Sequence[Task], recipe: Recipe, address: str) -> Iterator[tuple[Task, list[Row]]]:
    """Each task with its rows, as it finishes. Workers must see the same files under the same paths."""
    logging.getLogger("distributed.client").addFilter(_is_news)
    with _connected(address) as client:
        try:
            yield from _results(client, tasks, recipe)
        except Exception as error:  # Dask has many errors for a closed connection
            if isinstance(error, InputError) or (
                client.status == "running" and not isinstance(error, OSError)
            ):
                raise
            raise InputError(
                f"The scheduler at {address} was lost. Start it, and run again: finished cases are kept."
            ) from error


def _is_news(record: logging.LogRecord) -> bool:
    """Closing a client that has lost its scheduler cancels its reconnecting, which it logs as a crash."""
    return not (record.exc_info and record.exc_info[0] is asyncio.CancelledError)


def _connected(address: str) -> Any:
    try:
        import distributed
    except ImportError as error:
        raise InputError(
            'A cluster needs Dask. In priorseg\'s folder, install it with: pip install ".[cluster]"'
        ) from error
    try:
        return distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}. Check that it is running.") from error


def _results(client: Any, tasks: Sequence[Task], recipe: Recipe) -> Iterator[tuple[Task, list[Row]]]:
    # As the result of a task, the model travels once, and is made again if its worker dies.
    shared = client.submit(bytes, pickle.dumps(partial(run_case, recipe=recipe)))
    waiting, running, run = iter(tasks), dict[Any, Task](), _runner(build())
    asked = staffed = time.monotonic()
    while True:
        for task in islice(waiting, _IN_FLIGHT - len(running)):
            running[client.submit(run, shared, pickle.dumps(task), pure=False)] = task
        if not running:
            return
        time.sleep(_POLL_S)
        for future in [future for future in running if future.done()]:
            yield running.pop(future), _rows(future)
        if running and time.monotonic() - asked > _ROLL_CALL_S:
            if client.nthreads(callback_timeout=_ANSWER_S):
                staffed = time.monotonic()
            elif staffed >= asked:
                logging.getLogger(__name__).warning("The cluster has no workers. Waiting for one.")
            elif asked - staffed > PATIENCE_S:
                raise InputError("The cluster has no workers. Start some, and run again.")
            asked = max(staffed, asked + _ROLL_CALL_S)


def _runner(wanted: str) -> Callable[[bytes, bytes], list[Row] | str]:
    """A nested function travels as code, so it runs even where priorseg is old or missing, and can say so."""

    def run(work: bytes, task: bytes) -> list[Row] | str:
        try:
            from priorseg.cohort.identity import build
        except ImportError:
            return "an older priorseg, or none"
        return pickle.loads(work)(pickle.loads(task)) if build() == wanted else f"priorseg {build()}"

    return run


def _rows(future: Any) -> list[Row]:
    if future.cancelled():
        raise ConnectionError
    try:
        rows: list[Row] | str = future.result(_ANSWER_S)
    except Exception as error:
        if future.client.status != "running":
            raise
        return failure(
            f"The cluster lost this case ({type(error).__name__}). See the workers' logs, and run again."
        )
    if isinstance(rows, str):
        raise InputError(
            f"A worker has {rows}, and this is priorseg {build()}. "
            "Install the same version on every worker, restart them, and run again."
        )
    return rows
