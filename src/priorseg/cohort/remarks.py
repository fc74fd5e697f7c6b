"""The warnings of one case, which belong in its rows and not in a worker's log."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

from priorseg.errors import ignore_dicom_warnings

_heard: ContextVar[list[str]] = ContextVar("heard")


@contextmanager
def remarks() -> Iterator[list[str]]:
    """Collect this thread's warnings. ``catch_warnings`` would mix up the threads of a Dask worker."""
    _listen()
    token = _heard.set([])
    try:
        yield _heard.get()
    finally:
        _heard.reset(token)


@cache
def _listen() -> None:
    def show(message: Warning | str, category: type[Warning], *rest: Any, **more: Any) -> None:
        if category is UserWarning and (heard := _heard.get(None)) is not None:
            heard.append(str(message))
        else:
            usual(message, category, *rest, **more)

    ignore_dicom_warnings()
    warnings.filterwarnings("always", category=UserWarning, module="priorseg")
    usual, warnings.showwarning = warnings.showwarning, show
