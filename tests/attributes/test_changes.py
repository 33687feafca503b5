"""Attributes through `update` and `forget`."""

import zipfile

import pandas as pd
import pytest

import enmf
from enmf.errors import InputError
from tests.attributes.catalogue import DAY, START, kinds_of, people, products
from tests.small import DIM

TODAY = pd.DataFrame(
    {"user": ["user-001"], "item": "item-009", "rating": 5, "time": START + 101 * DAY}
)
LAUNCH = pd.DataFrame({"sku": ["launch-001"], "kind": "coffee", "title": "Fine coffee no999"})
GUEST = {"a": {"club": "tea-club"}}


def contents(model, folder):
    model.save(folder / "model.keras")
    with zipfile.ZipFile(folder / "model.keras") as archive:
        found = b"".join(map(archive.read, archive.namelist()))
    return found + found.replace(b"\0", b"")  # NumPy writes text in four bytes a letter.


@pytest.mark.parametrize("name", ["blend", "plain", "bayes"])
@pytest.mark.parametrize("rows, keep", [(None, None), (TODAY, "60d")])
def test_an_update_adds_products_and_keeps_the_stored_attributes(files, name, rows, keep):
    model = enmf.load(files[name])
    model.update(rows, keep=keep, item_attributes=LAUNCH)
    model.update(TODAY.assign(item="item-013"))
    new = ["launch-001", "item-120", "item-122", "item-123"]
    assert model.recommend("user-001", items=new)["item"][0] == "launch-001"
    assert kinds_of(model.recommend("user-001", where={"kind": "tea"})["item"]) == {"tea"}
    assert kinds_of(model.recommend_for(user_attributes=GUEST, k=3)["item"]) == {"tea"}


def test_an_update_replaces_values_in_any_model(files):
    model = enmf.load(files["enmf-ls"])
    model.update(item_attributes=pd.DataFrame({"sku": ["item-004"], "price": ["99"]}))
    rules = {"price": {"min": 50}, "kind": "tea"}
    assert list(model.recommend("user-001", exclude_seen=False, where=rules)["item"]) == [
        "item-004"
    ]
    with pytest.raises(InputError, match="must hold numbers"):
        model.update(item_attributes=pd.DataFrame({"sku": ["item-004"], "price": ["dear"]}))


@pytest.mark.parametrize("name", ["enmf-hybrid", "enmf-ls", "userreg-bayes"])
def test_the_file_holds_nothing_of_those_filtered_out_or_forgotten(log, name, tmp_path):
    users = people().assign(town=lambda rows: "town-of-" + rows["user"].str[-3:])
    kept = log.take(log.user_codes != 7).with_side(users)
    settings = {"history_dim": DIM} if "bayes" in name else {}
    model = enmf.create(name, dim=DIM, epochs=2, **settings)
    model.fit(kept, verbose=0)
    before = contents(model, tmp_path)
    assert b"town-of-007" not in before and b"no131" in before
    assert (b"town-of-003" in before) == (name != "enmf-ls")

    model.forget(users=["user-003"], items=["item-005"])
    model.forget(items=[products()["sku"].iloc[-1]])
    after = contents(model, tmp_path)
    for trace in ("user-003", "town-of-003", "item-005", "no005", "item-131", "no131"):
        assert trace.encode() not in after
    assert len(model.recommend("user-001", where={"kind": "coffee"})) == 10
