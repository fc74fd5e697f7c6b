from pathlib import Path
from types import SimpleNamespace

import pytest

import priorseg as ps
from priorseg.cli.main import main
from priorseg.samples import PHANTOM_LABELS, phantom
from tests.phantoms import chest


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        with pytest.raises(SystemExit) as stopped:
            main([str(word) for word in words])
        out, err = capsys.readouterr()
        return SimpleNamespace(code=stopped.value.code, out=out, err=err)

    return run


@pytest.fixture
def data():
    """The folder of real scans, which is not part of the repository."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real scans are absent")
    return folder


@pytest.fixture(scope="session")
def abdomen():
    return ps.train([phantom(1), phantom(2)], labels={2: PHANTOM_LABELS[2], 3: PHANTOM_LABELS[3]})


@pytest.fixture(scope="session")
def slices():
    return ps.train([chest(seed) for seed in (1, 2, 3)], labels={200: "lungs", 210: "ring"})
