"""A batch on two workers against one, and the parent's memory over a thousand small cases."""

import subprocess
import sys
from argparse import Namespace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import priorseg as ps
from benchmarks.tables import print_header, print_row
from benchmarks.timing import command, timed

_MEASURED = (
    "import sys, priorseg; priorseg.batch(*sys.argv[1:]);"
    "print(int(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]) // 1024)"
)


def scaling(data: Path, organs: ps.Model, folder: Path) -> None:
    organs.save(model := folder / "model.psm")
    times = []
    for jobs in "1", "2":
        words = "batch", data / "btcv" / "images", "-o", folder / jobs, "--model", model, "--jobs", jobs
        times.append(timed(partial(command, *words, NUMBA_NUM_THREADS=jobs), 1)[0])
    again = timed(partial(command, *words), 1)[0]
    print_header("Twelve CT scans, four organs", "One worker, s", "Two workers, s", "Ratio", "Run again, s")
    print_row(
        "`priorseg batch`", *(f"{each:.1f}" for each in times), f"{times[0] / times[1]:.2f}x", f"{again:.1f}"
    )


def many(folder: Path) -> None:
    print_header("Small cases", "Seconds", "Parent's peak, MB", "report.html, MB")
    disc, random = np.hypot(*(np.indices((64, 64)) - 32)) < 14, np.random.default_rng(0)
    for number in range(1000):
        ps.write(folder / f"{number}.nii", (disc + random.normal(0, 0.2, disc.shape)).astype(np.float32))
    for count in 100, 1000:
        (folder / "list.csv").write_text(
            "\n".join(["scan;box", *(f"{n}.nii;14,14:50,50" for n in range(count))])
        )
        words = [sys.executable, "-c", _MEASURED, folder / "list.csv", out := folder / f"out{count}"]
        seconds, printed = timed(partial(subprocess.check_output, words), 1)
        print_row(count, f"{seconds:.1f}", int(printed), f"{(out / 'report.html').stat().st_size / 1e6:.1f}")


def run(options: Namespace) -> None:
    with TemporaryDirectory() as folder:
        scaling(options.data, options.models.four_organs(), Path(folder))
        many(Path(folder))
