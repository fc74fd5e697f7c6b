"""The same result from any number of threads, after a fork, and with nowhere to keep compiled code."""

import hashlib
import multiprocessing
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import priorseg as ps
from tests.phantoms import ball, noisy

ROOT = Path(__file__).parents[1]


def fingerprint(_=None):
    scan = noisy(ball((90, 80, 70), 38, 25), 0.4)
    box = (5, 5, 5), (75, 75, 68)
    results = ps.segment(scan, points=[(40, 36, 38)]), ps.segment(scan, box=box, method="cv-hmrf")
    return hashlib.sha256(b"".join(result.mask.array.tobytes() for result in results)).hexdigest()


def python(code, **environment):
    return subprocess.run(
        [sys.executable, "-c", code],
        env=os.environ | environment,
        cwd=ROOT,
        capture_output=True,
        text=True,
        check=True,
    ).stdout.strip()


@pytest.mark.parametrize("threads", ["1", "3"])
def test_any_number_of_threads_gives_the_same_mask(threads):
    assert (
        python("from tests.test_parallel import *; print(fingerprint())", NUMBA_NUM_THREADS=threads)
        == fingerprint()
    )


def test_two_callers_at_once_agree_and_leave_the_global_generator_alone():
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(fingerprint, range(2))) == [fingerprint()] * 2
    assert np.array_equal(np.random.get_state()[1], before)  # noqa: NPY002


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_pool_works_after_a_run():
    expected = fingerprint()
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(fingerprint, range(2)).get(120) == [expected] * 2


def test_a_read_only_install_with_no_home_runs(tmp_path):
    shutil.copytree(
        Path(ps.__file__).parent, tmp_path / "priorseg", ignore=shutil.ignore_patterns("__pycache__")
    )
    # A file where each cache folder would go stops root as well, which permissions do not.
    for package in tmp_path.rglob("__init__.py"):
        (package.parent / "__pycache__").touch()
    nowhere = str(tmp_path / "priorseg" / "__pycache__" / "home")
    code = "from tests.test_parallel import *; print(ps.__file__, fingerprint())"
    printed = python(code, PYTHONPATH=str(tmp_path), HOME=nowhere, XDG_CACHE_HOME=nowhere, NUMBA_CACHE_DIR="")
    assert printed == f"{tmp_path / 'priorseg' / '__init__.py'} {fingerprint()}"
    assert not list(tmp_path.rglob("*.nbi"))
