"""The one jit decorator and the one thread pool.

Kernels are serial and release the GIL, and Python threads share out the work. Numba's own
``parallel=True`` is no option: it aborts when called from several threads, or after a fork.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Item = TypeVar("Item")
Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., Any])

# Below this many voxels, waking a thread costs more than it saves.
_VOXELS_WORTH_A_THREAD = 200_000

_this_thread = threading.local()


def kernel(function: Function) -> Function:
    """Compile ``function`` on first use, and keep the machine code on disk where there is room to.

    A kernel may call only kernels of its own file, because Numba's cache misses changes in other files.
    """
    # These flags let sums vectorise, and leave NaN and infinity their meaning.
    fastmath = {"reassoc", "contract", "arcp", "nsz"}
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": fastmath}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # no cache folder is writable
        return cast(Function, numba.njit(**options)(function))


@contextmanager
def on_first_compile(callback: Callable[[], None]) -> Iterator[None]:
    """Call ``callback`` if, within the block, a kernel has to be compiled because it is not cached."""
    once = cache(callback)

    class Listener(event.Listener):
        def on_start(self, _: object) -> None:
            once()

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield


def thread_count() -> int:
    """The number of threads to use: ``NUMBA_NUM_THREADS`` if set, else every core that we may run on."""
    return int(numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


def map_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Return ``[function(item) for item in items]``, computed on the pool."""
    items = list(items)
    # A worker that waited for its own pool could wait for ever.
    if len(items) < 2 or thread_count() == 1 or getattr(_this_thread, "is_worker", False):
        return [function(item) for item in items]
    return list(_pool(os.getpid()).map(function, items))


def side_by_side(*jobs: Callable[[], Any]) -> list[Any]:
    """The result of each job, computed on the pool."""
    return map_threads(lambda job: job(), jobs)


def map_ranges(function: Callable[[int, int], Result], count: int, voxels: int) -> list[Result]:
    """Call ``function(start, stop)`` on pieces of ``range(count)``, a job of ``voxels`` voxels in all.

    The pieces do not depend on the number of threads, so neither does a sum over them.
    """
    pieces = max(1, min(count, 8, 2 * (voxels // _VOXELS_WORTH_A_THREAD)))
    if pieces == 1:
        return [function(0, count)]
    return map_threads(lambda n: function(count * n // pieces, count * (n + 1) // pieces), range(pieces))


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """One pool a process: threads do not survive a fork."""
    return ThreadPoolExecutor(thread_count(), "priorseg", lambda: setattr(_this_thread, "is_worker", True))
