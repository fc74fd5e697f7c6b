"""The ``priorseg`` command."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, NoReturn

import typer

from priorseg.cli.batch import batch
from priorseg.cli.convert import convert
from priorseg.cli.demo import demo
from priorseg.cli.evaluate import evaluate
from priorseg.cli.info import info
from priorseg.cli.options import flag
from priorseg.cli.output import note
from priorseg.cli.segment import segment
from priorseg.cli.tissue import tissue
from priorseg.cli.train import train
from priorseg.cli.view import view
from priorseg.errors import InputError, cannot_use

# Plain help appears in half the time of Rich's, and a plain traceback shows no local variables.
app = typer.Typer(
    no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False
)
for command in demo, info, segment, tissue, train, evaluate, batch, convert, view:
    app.command()(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"priorseg {version('priorseg')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version)
    ] = False,
) -> None:
    """Outline organs and lesions in medical images, on a CPU. Start with: priorseg demo

    Research software, not a medical device.
    """


def main(arguments: list[str] | None = None) -> None:
    # Our matrices are small, and BLAS threads take long to start and then spin on the cores that we need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Numba makes many objects that live to the end, and searching them for cycles slows a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    try:
        with _unwinding():
            app(arguments, prog_name="priorseg")
    except InputError as error:
        _fail(error.naming(flag))
    except MemoryError:
        _fail("There was not enough memory. Crop or downsample the scan, or close other programs.")
    except OSError as error:
        _fail(cannot_use(error))


def _fail(message: str) -> NoReturn:
    note(f"Error: {message}")
    sys.exit(2)


@contextmanager
def _unwinding() -> Iterator[None]:
    """Let ``kill`` and a closed terminal end a command as Ctrl-C does, so that it clears up after itself."""
    numbers = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP", "SIGBREAK")]
    numbers = [each for each in numbers if signal.getsignal(each) == signal.SIG_DFL]  # nohup ignores one
    for each in numbers:
        signal.signal(each, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        for each in numbers:
            signal.signal(each, signal.SIG_DFL)
