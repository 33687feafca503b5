import io
from typing import NamedTuple

import pandas as pd
import pytest

import enmf
from enmf.cli.main import run
from tests.small import DIM, small_log


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def table(self):
        assert self.status == 0, self.err
        text = dict.fromkeys(["user", "item", "similar", "item_name", "similar_name"], str)
        return pd.read_csv(io.StringIO(self.out), dtype=text, keep_default_na=False)

    @property
    def report(self):
        """The table that `train` prints, by model."""
        assert self.status == 0, self.err
        text = io.StringIO(self.out.partition("\n\n")[0])
        return pd.read_csv(text, sep=r"\s+", index_col="model", na_values="-")

    @property
    def error(self):
        """The one line of a failure."""
        *notes, last = self.err.splitlines()
        assert self.status != 0
        assert last.startswith("error: ")
        assert not any(note.startswith("error") for note in notes)
        return last


@pytest.fixture(scope="session")
def rows():
    return small_log().to_frame()


@pytest.fixture(scope="session")
def saved(rows, tmp_path_factory):
    """Models of `rows`, and their files."""
    folder, models = tmp_path_factory.mktemp("models"), {}
    for name in ("enmf-ls", "biasedmf"):
        model = models[name] = enmf.create(name, dim=DIM)
        model.fit(rows, verbose=0)
        model.save(folder / f"{name}.keras")
    return folder, models


@pytest.fixture
def ranker(saved):
    return saved[1]["enmf-ls"]


@pytest.fixture
def rater(saved):
    return saved[1]["biasedmf"]


@pytest.fixture
def cli(rows, saved, tmp_path, monkeypatch, capfd):
    """Runs a command line in a folder with log.csv, ranker.keras and rater.keras."""
    monkeypatch.chdir(tmp_path)
    rows.to_csv("log.csv", index=False)
    for file, name in (("ranker", "enmf-ls"), ("rater", "biasedmf")):
        (tmp_path / f"{file}.keras").write_bytes((saved[0] / f"{name}.keras").read_bytes())

    def command(line, *more):
        capfd.readouterr()
        return Outcome(run([*line.split(), *more]), *capfd.readouterr())

    return command
