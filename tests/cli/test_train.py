import json
import zipfile
from pathlib import Path

import pytest

import priorseg as ps
from priorseg.datasets.catalogue import Entry
from tests.phantoms import chest, dice


@pytest.fixture(autouse=True)
def folders(run):
    for seed in 1, 2:
        for folder, array in zip(("images", "labels"), chest(seed), strict=True):
            ps.write(f"{folder}/JaneDoe{seed}.nii.gz", array)


def test_train_validate_describe_and_apply(run, monkeypatch):
    decoded, load = [], Entry.load
    monkeypatch.setattr(
        Entry, "load", lambda entry, options: decoded.append(entry.path) or load(entry, options)
    )
    result = run("train", "images", "labels", "-o", "m.psm", "--label", "210=$ring$", "--validate", "--json")
    assert len(decoded) == len(set(decoded)) == 4
    (row,) = json.loads(result.out)["structures"]
    assert (row["name"], row["cases"]) == ("$ring$", 2)
    assert row["dice_worst"] > 0.9
    with zipfile.ZipFile("m.psm") as archive:
        assert b"JaneDoe" not in archive.read("model.json")

    assert "$ring$" in run("info", "m.psm", "--preview", "shapes.png").out
    assert Path("shapes.png").exists()

    scan, truth = chest(9)
    ps.write("new.nii", scan)
    assert (
        "$ring$"
        in run("segment", "new.nii", "--model", "m.psm", "-o", "found.nii", "--preview", "found.png").out
    )
    assert dice(ps.read("found.nii"), truth == 210) > 0.95


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("images nowhere -o m.psm", "not a folder"),
        ("images labels -o m.psm --label liver", "Choose from: label 200"),
        ("images labels -o labels/JaneDoe1.nii.gz", "would replace"),
        ("labels images -o m.psm", "JaneDoe2.nii.gz: Expected whole numbers"),
    ],
)
def test_bad_input_exits_2_and_writes_no_model(run, words, cause):
    result = run("train", *words.split())
    assert result.code == 2
    assert cause in result.err
    assert not Path("m.psm").exists()


def test_python_learns_the_same_model_from_folders_as_the_command(run):
    Path("dataset.json").write_text(json.dumps({"labels": {"background": 0, "ring": 210}}))
    ps.write("images/extra.nii.gz", chest(3)[0])
    result = run("train", "images", "labels", "-o", "command.psm", "--method", "wavelet-pso")
    with pytest.warns(UserWarning, match="left out: extra") as heard:
        model = ps.train("images", "labels", method="wavelet-pso")
        scores = ps.validate("images", Path("labels"), labels=[210], method="wavelet-pso")
    model.save("python.psm")
    assert Path("python.psm").read_bytes() == Path("command.psm").read_bytes()
    assert (model.labels[210], len(scores[210]), str(heard[0].message) in result.err) == ("ring", 2, True)
