"""`enmf update` and `enmf forget`."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

import enmf


def test_a_model_is_updated_in_place_and_forgets(cli, rows):
    rows[:3].assign(user="newcomer", time=rows["time"].max() + 1).to_csv("today.csv", index=False)
    assert cli("update --load=ranker.keras --data=today.csv --keep=400d").status == 0
    assert "in the model already" in cli("update --load=ranker.keras --data=today.csv").err
    assert len(cli("recommend --load=ranker.keras --users=newcomer --k=2").table) == 2
    assert cli("forget --load=ranker.keras --users=newcomer --out=less.keras").status == 0
    assert "newcomer" in enmf.Ranker.load("ranker.keras").data.users
    assert "newcomer" not in enmf.Ranker.load("less.keras").data.users


def test_a_change_by_another_command_meanwhile_is_not_overwritten(cli, monkeypatch):
    other = Path("rater.keras").read_bytes()
    monkeypatch.setattr(
        enmf.Recommender, "forget", lambda *_: Path("ranker.keras").write_bytes(other)
    )
    assert "run it again" in cli("forget --load=ranker.keras --users=user-1").error
    assert Path("ranker.keras").read_bytes() == other


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_a_kill_while_saving_leaves_the_old_file(cli):
    script = """
import os, signal, sys
from enmf.cli.main import run
os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)
run(["forget", "--load=ranker.keras", "--users=user-1"])
"""
    before = Path("ranker.keras").read_bytes()
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    assert Path("ranker.keras").read_bytes() == before
