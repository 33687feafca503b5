"""The model file."""

import errno
import io
import json
import zipfile

import keras
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import enmf
from tests.small import DIM

IDS = ["0108775015", "007", "7", "NA", "null", "zoë", str(2**53 + 1), "9" * 21, "=1+1", "a\0"]


@pytest.fixture
def model():
    model = enmf.LeastSquaresENMF(dim=DIM)
    model.fit(pd.DataFrame({"user": IDS * 2, "item": IDS + IDS[1:] + IDS[:1]}), verbose=0)
    return model


@pytest.fixture
def path(model, tmp_path):
    model.save(tmp_path / "m.keras")
    return tmp_path / "m.keras"


def rewrite(path, member, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members[member] = change(members[member])
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            if content is not None:
                archive.writestr(name, content)


def test_ids_come_back_exactly(model, path):
    for load in (enmf.load, keras.saving.load_model):
        lists = load(path).recommend()
        assert_frame_equal(lists, model.recommend())
        assert set(lists["user"]) == set(lists["item"]) == set(IDS)


def test_a_full_disk_leaves_the_old_file_whole(model, path, monkeypatch):
    def fail(*args, **kwargs):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(np, "savez", fail)
    with pytest.raises(enmf.InputError, match="No space left"):
        model.save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def in_config(change):
    def apply(content):
        config = json.loads(content)
        change(config)
        return json.dumps(config)

    return lambda path: rewrite(path, "config.json", apply)


def in_arrays(**changes):
    def apply(content):
        out = io.BytesIO()
        np.savez(out, **{**np.load(io.BytesIO(content)), **changes})
        return out.getvalue()

    return lambda path: rewrite(path, "assets/training_set.npz", apply)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.unlink(), "No such file"),
        (lambda path: path.write_bytes(path.read_bytes()[:-200]), "damaged"),
        (lambda path: path.write_text("user,item"), "not a model saved by enmf"),
        (
            lambda path: keras.Sequential([keras.Input([1]), keras.layers.Dense(1)]).save(path),
            "not a",
        ),
        (lambda path: rewrite(path, "model.weights.h5", lambda content: content[:999]), "damaged"),
        (lambda path: rewrite(path, "assets/training_set.npz", lambda content: None), "damaged"),
        (in_config(lambda config: config["build_config"].update(enmf_format=99)), "upgrade"),
        (in_config(lambda config: config["build_config"].update(model="this:s")), "import that"),
        (in_arrays(columns=np.full(20, 99, np.int32)), "damaged"),
        (in_arrays(ratings=np.full(20, None)), "cannot load"),
    ],
)
def test_a_bad_file_gets_one_clear_line(path, damage, message, capsys):
    damage(path)
    with pytest.raises(enmf.InputError, match=message) as error:
        enmf.load(path)
    assert "\n" not in str(error.value)
    assert not capsys.readouterr().out


def test_saving_checks_the_name_and_can_spare_a_file(model, path):
    with pytest.raises(enmf.InputError, match=r"\.keras"):
        model.save(path.with_suffix(".pkl"))
    with pytest.raises(enmf.InputError, match="exists"):
        model.save(path, overwrite=False)
