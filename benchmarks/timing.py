"""Clocks."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage


def timed(work: Callable[[], Any], repeats: int = 5) -> tuple[float, Any]:
    """The median time of ``work`` in seconds, and its result. With several repeats, warming up drops out."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return float(np.median(times)), result


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} ({self.cpu_seconds:.1f})"


def costed(work: Callable[..., Any], *arguments: Any, **keywords: Any) -> tuple[Cost, Any]:
    """What one call cost, and its result."""
    start = time.process_time()
    seconds, result = timed(lambda: work(*arguments, **keywords), 1)
    return Cost(seconds, time.process_time() - start), result


def blur_seconds() -> float:
    """The unit in which times compare between machines."""
    volume = np.random.default_rng(0).random((512, 512, 117), np.float32)
    return timed(lambda: ndimage.gaussian_filter(volume, 2), 3)[0]


def command(*words: str | Path, **environment: str) -> None:
    """Run ``priorseg`` as a process of its own."""
    subprocess.run(
        [sys.executable, "-m", "priorseg", *words],
        env=os.environ | environment,
        check=True,
        capture_output=True,
    )


def command_with_memory(*words: str | Path) -> tuple[float, int]:
    """The seconds and peak megabytes of a command. A small process starts it, so as not to count ours."""
    script = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, capture_output=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024)"
    )
    arguments = [sys.executable, "-c", script, sys.executable, "-m", "priorseg", *words]
    return timed(lambda: int(subprocess.check_output(arguments)), 1)
