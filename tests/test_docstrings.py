import doctest
import inspect
import re
import shutil
from pathlib import Path

import pytest

import priorseg as ps

FUNCTIONS = [name for name in ps.__all__ if inspect.isfunction(getattr(ps, name))]


@pytest.mark.parametrize("name", [*FUNCTIONS, "Model"])
def test_the_example_runs(name, tmp_path, monkeypatch):
    shutil.copy(Path(__file__).parent / "learned" / "version3.psm", tmp_path / "ring.psm")
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(getattr(ps, name).__doc__, {}, name, None, None)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert failed == 0 < attempted


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_argument_and_result_is_described(name):
    text, signature = getattr(ps, name).__doc__, inspect.signature(getattr(ps, name))
    text += ps.train.__doc__ * (name == "validate") + ps.read.__doc__ * (name == "batch")
    assert [each for each in signature.parameters if not re.search(rf" {each}: |``{each}``", text)] == []
    assert "Raises:" in text
    assert ("Returns:" in text) == (signature.return_annotation is not None)
