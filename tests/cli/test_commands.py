import json
import re
import shlex
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

import priorseg as ps
from priorseg.cli import output
from tests.cohort.processes import until
from tests.phantoms import ball, dice, noisy

AFFINE = np.array([[-1, 0, 0, 30], [0, 1, 0, -20], [0, 0, 2, 5], [0, 0, 0, 1]])
BALL = ball((60, 40, 20), (15, 20, 10), 9, (1, 1, 2))


@pytest.fixture(autouse=True)
def scan(run):
    ps.write("scan.nii.gz", ps.Image(noisy(BALL | BALL[::-1]), affine=AFFINE))


@pytest.mark.parametrize(
    "prompt",
    [
        "--point 15,20,10",
        "--point 15,0,25 --frame ras",
        "--point -15,0,25 --frame lps",
        "--box 4,9,4:27,32,17",
        "--box 4,-11,13:26,11,37 --frame ras",
        "--box 4,9,4:27,32,17 --method cv-fcm --classes 2 --object-classes 2",
    ],
)
def test_every_frame_finds_the_same_ball(run, prompt):
    result = run("segment", "scan.nii.gz", "-o", "mask.nii.gz", "--json", *prompt.split())
    mask = ps.read("mask.nii.gz")
    assert dice(mask, BALL) > 0.98
    assert np.array_equal(mask.grid.affine, AFFINE)
    assert json.loads(result.out)["structures"][0]["volume_ml"] == pytest.approx(mask.array.sum() * 0.002)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("missing.nii -o m.nii --point 1,1,1", "no such file"),
        ("scan.nii.gz -o m.nii --point 1;1;1", "numbers"),
        ("scan.nii.gz -o m.nii --box 1,1,1", "two corners"),
        ("scan.nii.gz -o m.nii --point 99,1,1", "outside"),
        ("scan.nii.gz -o m.nii", "Nothing marks"),
        ("scan.nii.gz -o m.bmp --point 15,20,10", "format"),
        ("scan.nii.gz -o m.png --point 15,20,10", "one slice"),
        ("scan.nii.gz -o ./scan.nii.gz --point 15,20,10", "would replace"),
        ("scan.nii.gz -o m.nii --point 15,20,10 --preview look.pdf", ".png"),
        ("scan.nii.gz -o m.nii --point 15,20,10 --preview scan.nii.gz/look.png", "Cannot write"),
    ],
)
def test_bad_input_exits_2_and_leaves_nothing(run, words, cause):
    before = Path("scan.nii.gz").read_bytes()
    result = run("segment", *words.split())
    assert (result.code, result.out) == (2, "")
    assert cause in result.err
    assert [(path.name, path.read_bytes()) for path in Path().iterdir()] == [("scan.nii.gz", before)]


def test_info(run):
    record = json.loads(run("info", "scan.nii.gz", "--json").out)
    assert (record["shape"], record["spacing_mm"], record["orientation"]) == ([60, 40, 20], [1, 1, 2], "LAS")
    assert "60x40x20" in run("info", "scan.nii.gz").out


def test_a_missing_prediction_counts_in_the_mean(run):
    for path in "truth/a.nii.gz", "truth/b.nii.gz", "found/a.nii":
        ps.write(path, BALL)
    Path("truth/._a.nii.gz").touch()
    result = run("evaluate", "found", "truth", "--json")
    (mean,) = json.loads(result.out)["means"]
    assert (mean["dice"], mean["hd95_mm"]) == (0.5, None)
    assert "missed: b" in result.err


def test_the_demo_prints_commands_that_repeat_it(run, monkeypatch):
    printed = run("demo", "my demo").out
    assert (
        ps.evaluate(ps.read("my demo/phantom_kidney.nii.gz"), ps.read("my demo/phantom_truth.nii.gz"))[1].dice
        > 0.95
    )
    first = ps.read("my demo/mr_organs.nii.gz").array
    assert np.unique(first).tolist() == [0, 1, 2, 3, 4]
    Path("my demo/mr_organs.nii.gz").unlink()
    assert (
        run(*shlex.split(next(line for line in printed.splitlines() if line.startswith("$")))[2:]).code == 0
    )
    assert np.array_equal(ps.read("my demo/mr_organs.nii.gz"), first)
    monkeypatch.setattr(ps, "train", Mock(side_effect=KeyboardInterrupt), raising=False)
    again = run("demo", "my demo")
    assert (again.code, again.out.count("$ priorseg")) == (130, 4)
    ps.write("my demo/mr_organs.nii.gz", first > 1)
    assert "has been edited" in run("demo", "my demo").err


def test_help_loads_nothing_heavy():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "priorseg", "--help"], capture_output=True, text=True
    )
    assert "segment" in result.stdout
    assert "numpy" not in result.stderr


def test_a_lack_of_memory_is_an_error_and_no_traceback(run, monkeypatch):
    monkeypatch.setattr(ps, "read", lambda *_, **__: np.empty(2**60, np.uint8), raising=False)
    result = run("convert", "scan.nii.gz", "scan.nrrd")
    assert (result.code, "not enough memory" in result.err) == (2, True)


def test_a_log_gets_a_line_now_and_then(capsys, monkeypatch):
    monkeypatch.setattr(output, "LOG_INTERVAL_S", 0.01)
    with output.working() as progress:
        progress(ps.Step("3 of 12 cases", 0.25))
        until(lambda: " s: 3 of 12 cases, 25%\n" in capsys.readouterr().err)


@pytest.mark.parametrize(
    ("words", "figure"),
    [
        ("segment images/a.png --box 5,5:35,35 -o m.png", "diameter_px"),
        ("tissue images/a.png --classes 2 -o m.png", "voxels"),
        ("evaluate labels labels", "hd95_px"),
        ("train images labels -o m.psm --method wavelet-pso", "voxels"),
    ],
)
def test_with_no_spacing_sizes_are_in_pixels(run, words, figure):
    disc = ball((40, 40), 20, 9)
    ps.write("images/a.png", noisy(50 + 100.0 * disc, 4).astype(np.uint8))
    ps.write("labels/a.png", disc)
    result = run(*words.split())
    assert (figure in result.out, re.findall("_m[ml]", result.out)) == (True, [])
    assert result.err.count("sizes are in pixels") == 1
    printed = run(*words.split(), "--json", "--overwrite").out
    assert set(re.findall(r'_m[ml]2?": (\w+)', printed)) == {"null"}
    result = run(*words.split(), "--overwrite", "--spacing", "0.5")
    assert ("_px" in result.out, "pixels" in result.err, bool(re.search("_m[ml]", result.out))) == (
        False,
        False,
        True,
    )
