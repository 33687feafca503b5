import importlib
import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from enmf import registry
from experiments import search
from experiments.runner import protocols, reproduce, stored
from experiments.runner.cells import COLUMNS

ROOT = Path(__file__).parents[2]
CHEAP = {"enmf": "--models=enmf-ls", "userreg": "--models=biasedmf,userreg"}


@pytest.mark.parametrize("name", reproduce.NAMES)
def test_every_table_and_figure_runs_on_generated_data(name, tmp_path):
    module = importlib.import_module(f"experiments.{name}")
    flags = ["--budget=smoke", "--runs=1", f"--out_dir={tmp_path}", CHEAP[name.partition("_")[0]]]
    assert module.main(flags) == 0
    frame = pd.read_csv(tmp_path / f"{name}.csv")
    assert list(frame.columns[: len(COLUMNS)]) == COLUMNS
    assert frame["value"].notna().all()
    assert "generated data" in (tmp_path / f"{name}.md").read_text()
    assert (tmp_path / f"{name}.{'png' if 'figure' in name else 'tex'}").stat().st_size


@pytest.mark.parametrize("name", reproduce.NAMES)
def test_every_declared_cell_can_be_planned_and_shown_as_not_run(name, tmp_path):
    flags = ["--budget=smoke", "--cached_only", f"--out_dir={tmp_path}"]
    assert reproduce.main([name, *flags]) == 0


def test_all_skips_what_the_flags_leave_out_and_goes_on_after_a_failure(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(reproduce, "NAMES", ("enmf_figure8", "enmf_social", "enmf_table4"))
    flags = ["--budget=smoke", f"--out_dir={tmp_path}", "--datasets=ml-1m", "--models=mostpopular"]
    assert reproduce.main(["all", *flags]) == 1
    notes = capsys.readouterr().err
    assert "Skipping enmf_social" in notes
    assert notes.endswith("see enmf_figure8 above\n")
    assert (tmp_path / "enmf_table4.md").exists()


def test_all_counts_a_run_once_that_serves_two_tables(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(reproduce, "NAMES", ("enmf_table4", "enmf_social"))
    flags = ["--budget=smoke", f"--out_dir={tmp_path}", "--datasets=ciao", "--models=mostpopular"]
    assert reproduce.main(["all", *flags]) == 0
    assert capsys.readouterr().err.splitlines()[-1].startswith("The 2 runs took")


def test_help_and_mistakes_are_answered_without_tensorflow(tmp_path):
    script = """
import sys
from experiments import search
from experiments.runner import reproduce
assert reproduce.main(["--help"]) == search.main(["--help"]) == 0
assert reproduce.main([]) and reproduce.main(["table9"]) and search.main([])
for flag in "--runs=0 --budget=x --models=bpx --datasets=x --split=u1 --models=pmf --nope".split():
    assert reproduce.main(["enmf_table4", flag])
assert search.main(["--models=bpr", "--hparams=dim"])
for name in reproduce.NAMES:
    assert __import__(f"experiments.{name}", fromlist=["main"]).main(["--help"]) == 0
assert "tensorflow" not in sys.modules
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert [line[:7] for line in done.stderr.splitlines()] == ["error: "] * 11


def test_a_smoke_search_stores_nothing(tmp_path, capsys):
    flags = ["--budget=smoke", f"--out_dir={tmp_path}", "--datasets=ciao", "--trials=2"]
    assert search.main([*flags, "--models=enmf-ls"]) == 0
    assert "best of 2 trials" in capsys.readouterr().out
    assert not (tmp_path / "settings").exists()


def test_every_stored_entry_suits_its_model():
    known = {*protocols.ENMF, *protocols.ENMF_BY_TIME, *protocols.USERREG}
    paths = list(stored.SHIPPED.glob("*/*.json"))
    assert paths
    for path in paths:
        for split, fields in json.loads(path.read_text()).items():
            entry = stored.Entry(**fields)
            assert split == stored.ANY_SPLIT or (path.stem, split) in known, path
            assert entry.source, path
            registry.model_class(path.parent.name).check_settings(entry.settings | entry.full)
