"""The ``priorseg`` command."""

import atexit
import gc
import io
import os
import sys
import warnings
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
from priorseg.errors import InputError, cannot_use, ignore_dicom_warnings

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
    # A name that the console cannot show must not end the command.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            ignore_dicom_warnings()
            warnings.showwarning = lambda message, *_, **__: note(str(message))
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
