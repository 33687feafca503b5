"""`enmf train` on two workers."""

import time

import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import enmf
from enmf.cli.main import run
from tests.distributed.processes import TIMEOUT, finished, started
from tests.small import DIM, small_log


def test_a_job_resumes_after_a_worker_is_killed_and_only_the_chief_writes(tmp_path):
    small_log().to_frame().to_csv(tmp_path / "log.csv", index=False)
    flags = ["train", f"--data={tmp_path / 'log.csv'}", f"--hparams=dim={DIM}", "--epochs=60"]
    chief, other = folders = tmp_path / "chief", tmp_path / "other"
    commands = [
        ["-m", "enmf", *flags, "--strategy=cluster", f"--logdir={one}", f"--out={one}/model.keras"]
        for one in folders
    ]
    with started(*commands) as processes:
        deadline = time.monotonic() + TIMEOUT
        while not any(chief.glob("checkpoints/*/checkpoint.npz")):
            assert time.monotonic() < deadline
            assert all(process.poll() is None for process in processes)
            time.sleep(0.005)
        processes[1].kill()
        last_line = processes[0].communicate(timeout=TIMEOUT)[1].splitlines()[-1]
        assert processes[0].returncode == 1
        assert last_line.startswith("error: the workers cannot go on together")
    assert not (chief / "model.keras").exists()

    (table, notes), (nothing, other_notes) = finished(*commands)
    assert "Resuming after epoch" in notes
    assert "Resuming after epoch" in other_notes
    assert "mostpopular" in table
    assert nothing == ""
    assert not other.exists()
    assert not any(chief.glob("checkpoints/*"))

    assert run([*flags, f"--out={tmp_path / 'alone.keras'}"]) == 0
    pairs = small_log().to_frame()
    ours, alone = (enmf.load(path) for path in (chief / "model.keras", tmp_path / "alone.keras"))
    assert_allclose(ours.predict(pairs), alone.predict(pairs), atol=2e-3)


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("{workers}", "Expecting property name"),
        ("{}", "names no cluster"),
        ('{"cluster": {"worker": ["127.0.0.1:1"], "ps": ["127.0.0.1:2"]}}', "only a chief and"),
        ('{"cluster": {"worker": ["127.0.0.1:1"]}}', "task is not in its cluster"),
    ],
)
def test_a_wrong_cluster_is_named_at_once(config, cause, monkeypatch, capfd):
    monkeypatch.setenv("TF_CONFIG", config)
    assert run(["train", "--strategy=cluster"]) == 1
    assert cause in capfd.readouterr().err.partition("error: cannot use TF_CONFIG")[2]


def test_no_cluster_is_joined_unless_a_flag_asks(monkeypatch, capfd):
    assert run(["train", "--strategy=cluster"]) == 1
    assert "needs the variable TF_CONFIG" in capfd.readouterr().err
    monkeypatch.setenv("TF_CONFIG", '{"cluster": {"worker": ["127.0.0.1:1", "127.0.0.1:2"]}}')
    monkeypatch.delattr(tf.distribute, "MultiWorkerMirroredStrategy")
    assert run(["train", f"--hparams=dim={DIM}"]) == 0
    assert capfd.readouterr().err.count("--strategy=cluster") == 1
