"""`update` and `forget`."""

import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import enmf
from enmf.interactions import Interactions
from enmf.interactions.ledger import Ledger
from tests.small import DIM, small_log

DAY = 86_400
ROWS = small_log().to_frame().sort_values("time", ignore_index=True).assign(weight=2.0)
OLD, NEW = ROWS[:600], ROWS[600:]


def fitted(name="enmf-ls", log=OLD, **settings):
    model = enmf.create(name, dim=DIM, **settings)
    model.fit(log, verbose=0)
    return model


def held(model):
    return model._state.ledger.log.events().to_frame()


def reloaded(model, folder):
    model.save(folder / "m.keras")
    return enmf.load(folder / "m.keras")


def unpacked(path):
    """Every byte of a model file or an export. Neither compresses its members."""
    if path.is_dir():
        return b"".join(file.read_bytes() for file in path.rglob("*") if file.is_file())
    with zipfile.ZipFile(path) as archive:
        return b"".join(map(archive.read, archive.namelist()))


events = st.lists(
    st.tuples(st.integers(0, 3), st.integers(0, 3), st.integers(0, 9), st.sampled_from([1.0, 2.0])),
    min_size=2,
    max_size=30,
)


@given(events, st.data())
def test_overlapping_exports_add_up_to_the_whole_log(rows, data):
    rows = pd.DataFrame(
        sorted(rows, key=lambda row: row[2]), columns=["user", "item", "time", "weight"]
    )
    last, first = data.draw(st.integers(0, 9)), data.draw(st.integers(0, 9))
    older, newer = rows[rows["time"] <= last], rows[rows["time"] >= min(first, last + 1)]
    if len(older) and len(newer):
        ledger = Ledger(Interactions.from_frame(older))
        for _ in range(2):
            ledger = ledger.added(Interactions.from_frame(newer))
            log = ledger.log
            ledger = Ledger.from_arrays(ledger.to_arrays(), log.users, log.items, log.reading)
            assert_frame_equal(ledger.log.to_frame(), Interactions.from_frame(rows).to_frame())


@pytest.mark.parametrize("name", ["enmf-ls", "enmf-a", "userreg", "userreg-bayes"])
def test_an_update_learns_the_new_rows_and_keeps_the_settings(name, tmp_path):
    newcomer = ROWS[ROWS["user"] == "user-0"].assign(user="newcomer", time=ROWS["time"].max())
    model, settings = reloaded(first := fitted(name), tmp_path), first.settings
    model.update(pd.concat([NEW, newcomer]))
    assert model.settings == settings
    assert model.recommend().merge(ROWS, on=["user", "item"]).empty
    everything = pd.DataFrame({"item": list(model.data.items)})
    twins = (model.predict(everything.assign(user=user)) for user in ("user-0", "newcomer"))
    assert np.corrcoef(*twins)[0, 1] > 0.7


@pytest.mark.parametrize("columns", [list(ROWS), ["user", "item", "weight"]])
def test_a_file_that_is_sent_twice_counts_once(columns, tmp_path):
    model = fitted(log=OLD[columns])
    model.update(NEW[columns])
    model, lists = reloaded(model, tmp_path), model.recommend()
    for again in (NEW, OLD):
        model.update(again[columns])
        assert_frame_equal(model.recommend(), lists)
    assert held(model)["weight"].sum() == 2 * len(ROWS)


def test_a_window_drops_old_rows_and_idle_ids_but_not_for_a_mistyped_year():
    early = OLD[:1].assign(user="gone", item="sold out", time=ROWS["time"].min() - 1)
    model = fitted("enmf-u", pd.concat([early, OLD]), epochs=5)
    recent = ROWS[ROWS["time"] >= ROWS["time"].max() - 90 * DAY]
    pairs = recent.merge(OLD)
    before = model.predict(pairs)
    model.update(pd.concat([NEW, NEW[:1].assign(time=4 * 10**9)]), keep="90d", epochs=0)
    assert held(model)["time"].tolist() == [*recent["time"], 4 * 10**9]
    assert "gone" not in model.data.users
    assert "sold out" not in model.data.items
    assert_allclose(model.predict(pairs), before)


def test_a_model_of_format_1_is_updated_and_forgets():
    folder = Path(__file__).parents[1] / "formats" / "1"
    model, rows = enmf.load(folder / "userreg.keras"), pd.read_csv(folder / "log.csv")
    model.update(rows[:3].assign(user="newcomer"))
    model.forget(users="user-1")
    assert len(model.data.seen) == len(rows) + 3 - np.sum(rows["user"] == "user-1")
    with pytest.raises(enmf.InputError, match="holds no times"):
        model.update(rows, keep="9d")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: enmf.create("ease").update(NEW), "EASE cannot be updated"),
        (lambda model: enmf.ENMF().update(NEW), "call fit first"),
        (lambda model: model.update(NEW, keep="soon"), "keep.* must be like"),
        (
            lambda model: model.update(NEW.drop(columns="time")),
            "only one of the two logs has times",
        ),
        (
            lambda model: model.update(NEW.assign(time=NEW["time"] + 400 * DAY), keep="9d"),
            "every row",
        ),
        (lambda model: model.forget(), "say what to forget"),
        (lambda model: model.forget(users=OLD["user"]), "delete it instead"),
    ],
)
def test_a_mistake_is_one_line_and_changes_nothing(call, message):
    model = fitted(epochs=1)
    before = model.recommend()
    with pytest.raises(enmf.InputError, match=message):
        call(model)
    assert_frame_equal(model.recommend(), before)
    assert len(held(model)) == len(OLD)


def test_what_is_forgotten_or_filtered_out_is_in_no_byte_of_the_file_or_an_export(tmp_path):
    names = {"user-3": "ana@example.org", "user-4": "bo@example.org", "item-5": "recalled toy"}
    log = Interactions.from_frame(ROWS.replace(names))
    model = fitted(log=log.take(log.user_codes != log.users.encode("bo@example.org")))
    model.save(tmp_path / "m.keras")
    assert b"ana@example.org" in unpacked(tmp_path / "m.keras")
    model.forget(users=["ana@example.org", "never seen"], items="recalled toy")
    model.save(tmp_path / "m.keras")
    model.export(tmp_path / "served")
    content = unpacked(tmp_path / "m.keras") + unpacked(tmp_path / "served")
    assert not [name for name in names.values() if name.encode() in content]
    assert_frame_equal(enmf.load(tmp_path / "m.keras").recommend(), model.recommend())
