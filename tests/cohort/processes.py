"""The command as a process of its own."""

import os
import signal
import subprocess
import sys
import time

import psutil

DETACHED = "NDims = 2\nDimSize = 40 40\nElementSpacing = 1 1\nElementType = MET_FLOAT\nElementDataFile = {}\n"
OBEYING_MODES = ["setpriv", "--bounding-set", "-dac_override,-dac_read_search"] * (os.geteuid() == 0)


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def masks(folder):
    return {path.name: path.stat().st_mtime_ns for path in (folder / "out").glob("*.nii.gz")}


def batch(scans, *words, **environment):
    """Start a batch into ``out`` beside ``scans``. What it says goes to ``log`` there."""
    words = ["-m", "priorseg", "batch", scans, "-o", scans.parent / "out", *map(str, words)]
    with (scans.parent / "log").open("w") as log:
        return psutil.Popen(
            [sys.executable, *words],
            stdout=subprocess.DEVNULL,
            stderr=log,
            env=os.environ | environment,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # as at a terminal
        )
