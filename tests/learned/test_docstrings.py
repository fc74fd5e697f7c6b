import doctest
import shutil
from pathlib import Path

import pytest

import priorseg as ps


@pytest.mark.parametrize("name", ["train", "validate", "load_model", "Model"])
def test_the_example_runs(name, tmp_path, monkeypatch):
    shutil.copy(Path(__file__).with_name("version3.psm"), tmp_path / "ring.psm")
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(getattr(ps, name).__doc__, {}, name, None, None)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert failed == 0 < attempted
