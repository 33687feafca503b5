"""The examples in the README and the manual run. `tests/cli` runs the command line's pages."""

import re
import shlex
from pathlib import Path

import pytest

from enmf.cli.main import run

ROOT = Path(__file__).parent.parent


def examples(page, language):
    text = (ROOT / page).read_text(encoding="utf-8")
    found = re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    assert found
    return "".join(found)


@pytest.mark.parametrize(
    "page", ["README.md", "docs/api.md", "docs/enmf.md", "docs/hybrid.md", "docs/attributes.md"]
)
def test_python_examples(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(examples(page, "python"), {})
    assert "rank" in capsys.readouterr().out


def test_selection(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(examples("docs/selection.md", "python"), {})
    assert "trending" in capsys.readouterr().out


def test_adding_a_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("my_model.py").write_text(examples("docs/adding-a-model.md", "python"))
    for command in examples("docs/adding-a-model.md", "sh").splitlines():
        assert run(shlex.split(command)[1:]) == 0
    assert "my_model:Shallow" in Path("results/enmf_table4.csv").read_text()
