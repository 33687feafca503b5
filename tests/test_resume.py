import signal
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest

import enmf
from tests.small import DIM, small_log


class Killed(Exception):
    pass


class KillAt(keras.callbacks.Callback):
    def __init__(self, epoch):
        super().__init__()
        self.epoch = epoch

    def on_epoch_end(self, epoch, logs=None):
        if epoch == self.epoch:
            raise Killed


def fit(folder, kill_at=None, name="enmf-u", log=None, patience=3, **settings):
    """A run that stops early; returns the model and the epochs that this call trained."""
    train, valid = (log or small_log()).split_last()
    model = enmf.create(name, **{"dim": DIM, "epochs": 40, **settings})
    callbacks = [
        enmf.Resume(folder, interval=0),  # Before the callbacks whose state it keeps.
        keras.callbacks.EarlyStopping("val_loss", patience=patience, restore_best_weights=True),
        keras.callbacks.ReduceLROnPlateau(patience=2) if model.default_optimizer() else None,
        KillAt(kill_at),
    ]
    callbacks = [callback for callback in callbacks if callback]
    history = model.fit(train, validation_data=valid, callbacks=callbacks, verbose=0)
    return model, history.epoch


def assert_same_weights(first, second):
    for one, other in zip(first.get_weights(), second.get_weights(), strict=True):
        np.testing.assert_array_equal(one, other)


@pytest.mark.parametrize("name", ["enmf-u", "enmf-ls"])
def test_a_resumed_run_stops_where_the_whole_one_does(name, tmp_path):
    whole, epochs = fit(tmp_path, name=name)
    assert 3 <= epochs[-1] < 39
    # By then the best epoch is past, and lives only in EarlyStopping.
    with pytest.raises(Killed):
        fit(tmp_path, epochs[-2], name)
    resumed, rest = fit(tmp_path, name=name)
    assert rest == epochs[-2:]
    assert_same_weights(resumed, whole)
    assert resumed.epochs_trained == whole.epochs_trained
    assert not list(tmp_path.iterdir())
    assert resumed.fit(small_log(), epochs=1, verbose=0).epoch == [0]


def test_another_runs_checkpoint_is_neither_used_nor_lost(tmp_path):
    with pytest.raises(Killed):
        fit(tmp_path, 2, "enmf-ls")
    for other in ({"seed": 1}, {"dropout": 0.1}, {"log": small_log(1)}, {"patience": 4}):
        assert fit(tmp_path, name="enmf-ls", **other)[1][0] == 0
    assert fit(tmp_path, name="enmf-ls")[1][0] == 2


def test_a_damaged_checkpoint_is_reported_and_ignored(tmp_path, caplog):
    with pytest.raises(Killed):
        fit(tmp_path, 2, "enmf-ls")
    (checkpoint,) = tmp_path.glob("*/checkpoint.npz")
    checkpoint.write_bytes(checkpoint.read_bytes()[:500])
    assert fit(tmp_path, name="enmf-ls")[1][0] == 0
    assert "damaged" in caplog.text


# The command, killed in the nth call of a function, after that has written half of its file.
KILLED_COMMAND = """
import os, signal, sys
import keras, numpy
from enmf.core import resume
from enmf.cli import main, monitoring

point, calls = sys.argv[1], int(sys.argv[2])
owner, name = {
    "training": (monitoring.Progress, "on_train_batch_end"),
    "checkpoint": (numpy, "savez"),
    "model": (keras.Model, "save"),
}[point]
original = getattr(owner, name)

def dying(*arguments, **options):
    global calls
    original(*arguments, **options)
    if not (calls := calls - 1):
        for path in (one for one in arguments if isinstance(one, str | os.PathLike)):
            os.truncate(path, os.path.getsize(path) // 2)
        os.kill(os.getpid(), signal.SIGKILL)

setattr(owner, name, dying)
resume._TRAINING_PER_SAVE = 0
main.run(sys.argv[3:])
"""


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_real_kills_lose_no_earlier_model_and_change_no_result(tmp_path, capfd):
    from enmf.cli.main import run

    out, whole = tmp_path / "model.keras", tmp_path / "whole.keras"
    command = ["train", "--model=enmf-u", f"--hparams=dim={DIM}", "--epochs=8", "--patience=3"]
    assert run([*command, f"--out={whole}"]) == 0
    metrics = capfd.readouterr().out
    assert run(["train", "--model=mostpopular", f"--out={out}"]) == 0
    earlier = out.read_bytes()

    command += [f"--out={out}", f"--logdir={tmp_path / 'logs'}"]
    notes = []
    for point, calls in (("training", 30), ("checkpoint", 2), ("model", 1)):
        arguments = [sys.executable, "-c", KILLED_COMMAND, point, str(calls), *command]
        done = subprocess.run(arguments, cwd=Path(__file__).parents[1], capture_output=True)
        assert done.returncode == -signal.SIGKILL, done.stderr
        assert out.read_bytes() == earlier
        notes.append(done.stderr.decode())
    assert "Resuming after epoch 2" in notes[1]
    assert "Resuming after epoch 3" in notes[2]

    capfd.readouterr()
    assert run(command) == 0
    printed = capfd.readouterr()
    assert printed.out == metrics
    assert printed.err.count("Resuming") == 2  # The measured model, and the one of all the data.
    assert_same_weights(enmf.load(out), enmf.load(whole))
    assert not list((tmp_path / "logs/checkpoints").iterdir())
