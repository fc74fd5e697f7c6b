import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import priorseg as ps
from benchmarks.__main__ import _MODULES
from tests.phantoms import ball, noisy


@pytest.mark.parametrize("name", sorted({*_MODULES} - {"viewer"}))
def test_each_part_can_be_run(name):
    assert import_module(f"benchmarks.{name}").run.__code__.co_argcount == 1


def test_a_task_is_scored_on_unseen_cases_and_its_model_is_kept(tmp_path):
    for number in range(12):
        truth = ball((32, 32), 16, 7 + number % 3)
        ps.write(tmp_path / "lgg" / "images" / f"{number:02}.nii", noisy(truth, seed=number))
        ps.write(tmp_path / "lgg" / "labels" / f"{number:02}.nii", truth)
    words = [sys.executable, "-m", "benchmarks", tmp_path, "lgg", "--models", tmp_path / "models"]
    printed = subprocess.check_output(words, cwd=Path(__file__).parents[1], text=True)
    _, _, cases, dice = next(line for line in printed.splitlines() if "| lgg" in line).strip("|").split("|")
    assert (int(cases), float(dice.split("**")[1]) > 0.95) == (2, True)
    assert ps.load_model(tmp_path / "models" / "lgg 0.psm").structures[0].cases == 10
