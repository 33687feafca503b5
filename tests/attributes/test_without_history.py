"""New items and new users."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import enmf
from enmf.errors import InputError
from tests.attributes.catalogue import KINDS, OLD, kinds_of, people, products
from tests.small import DIM

NEW_ITEMS = list(products()["sku"][OLD:])
USERS = [f"user-00{code}" for code in range(4)]
GUESTS = pd.DataFrame({"user": list("abcd"), "club": [f"{kind}-club" for kind in KINDS]})
hybrids = pytest.mark.parametrize("name", ["blend", "plain"])


@pytest.mark.parametrize("name", ["blend", "plain", "bayes"])
def test_new_items_go_to_those_who_like_their_kind(models, name):
    model = models[name]
    for code, (user, kind) in enumerate(zip(USERS, KINDS, strict=True)):
        assert kinds_of(model.recommend(user, 3, items=NEW_ITEMS)["item"]) == {kind}
        assert kinds_of(model.similar_items(NEW_ITEMS[code], 3)["similar"]) == {kind}
    history = {"guest": {"item-001": 5, "item-005": 5, "item-009": 5, "item-002": 1}}
    assert kinds_of(model.recommend_for(history, 2, items=NEW_ITEMS)["item"]) == {"coffee"}


@hybrids
def test_a_new_item_ranks_among_the_old_ones_of_its_kind(models, name):
    lists = models[name].recommend(USERS, 999)
    lists["new"] = lists["item"].isin(NEW_ITEMS)
    lists["liked"] = [int(u[-3:]) % 4 == int(i[-3:]) % 4 for u, i in lists[["user", "item"]].values]
    ranks = lists.groupby(["liked", "new"])["rank"].median()
    assert 3 < ranks[True, True] < 40 < ranks[False, False]


@hybrids
def test_lists_scores_explanations_and_exports_agree(models, name, tmp_path):
    model = models[name]
    lists = model.recommend(USERS, 60, exclude={USERS[0]: NEW_ITEMS[:1]})
    assert NEW_ITEMS[0] not in set(lists["item"][:60]) and NEW_ITEMS[4] in set(lists["item"][:60])
    assert_allclose(model.predict(lists), lists["score"], atol=1e-4)
    for user, item, score in lists[lists["item"].isin(NEW_ITEMS)].values[:3, :3]:
        parts = model.explain(user, item)
        assert parts["contribution"].sum() == pytest.approx(score, abs=1e-4)
        assert kinds_of(parts["item"].dropna()[:1]) == kinds_of([item])
    model.export(tmp_path / "exported", k=60)
    own = model.recommend(USERS, 60)
    exported = tf.saved_model.load(str(tmp_path / "exported"))
    served = exported.serve(USERS)
    assert list(served["items"].numpy().ravel().astype(str)) == list(own["item"])


@pytest.mark.parametrize("column", ["title", "vector"])
def test_text_or_vectors_are_enough_and_a_useless_column_does_no_harm(log, column):
    table, rng = products(), np.random.default_rng(0)
    table["vector"] = list(
        np.eye(6)[np.arange(len(table)) % 4] + rng.normal(0, 0.1, (len(table), 6))
    )
    model = enmf.HybridENMF(dim=DIM)
    few = log.take(log.user_codes < 40)
    model.fit(few.with_side(item_attributes=table[["sku", "brand", column]]), verbose=0)
    for user, kind in zip(USERS, KINDS, strict=True):
        assert kinds_of(model.recommend(user, 3, items=NEW_ITEMS)["item"]) == {kind}


@pytest.mark.parametrize("name", ["blend", "bayes"])
def test_new_users_are_served_from_their_attributes(models, name):
    model = models[name]
    lists = model.recommend_for(user_attributes=GUESTS, k=5)
    assert [kinds_of(one) for _, one in lists.groupby("user")["item"]] == [{k} for k in KINDS]
    assert_allclose(model.predict(lists, user_attributes=GUESTS), lists["score"], atol=1e-5)

    histories = {"a": {"item-001": 5}, "b": {}, "undescribed": {}}
    mixed = model.recommend_for(histories, 5, user_attributes=GUESTS).set_index("user")["item"]
    plain = model.recommend_for(histories, 5).set_index("user")["item"]
    assert list(mixed.drop("b")) == list(plain.drop("b"))
    assert kinds_of(mixed["b"]) == {"coffee"}


def test_attributes_are_a_signal_for_known_items_too(models):
    model = models["blend"]
    [(user, item, score, _)] = model.recommend(USERS[0], 1).values
    parts = model.explain(user, item)
    assert item not in NEW_ITEMS and "attributes" in set(parts["signal"]) & set(model.signal_shares)
    assert parts["contribution"].sum() == pytest.approx(score, abs=1e-3)


def test_attributes_that_cannot_be_used_are_refused(models):
    with pytest.raises(InputError, match="LeastSquaresENMF has not learned from user attributes"):
        models["enmf-ls"].recommend_for(user_attributes=GUESTS)
    with pytest.raises(InputError, match="not 'clup'"):
        models["blend"].recommend_for(user_attributes={"a": {"clup": "tea-club"}})
    with pytest.raises(InputError, match="must hold numbers"):
        models["blend"].recommend_for(user_attributes={"a": {"age": "young"}})


@pytest.mark.parametrize("name", ["blend", "plain", "bayes"])
def test_a_file_gives_the_same_answers(models, files, name):
    for model in (enmf.Ranker.load(files[name]), enmf.load(files[name])):
        for call, options in [
            ("recommend", {"users": USERS, "k": 50, "max_per": {"brand": 9}}),
            ("recommend_for", {"user_attributes": GUESTS, "where": {"price": {"min": 9}}}),
        ]:
            found, own = (getattr(one, call)(**options) for one in (model, models[name]))
            pd.testing.assert_frame_equal(found, own, atol=1e-5)


def test_serving_labels_and_numbers_imports_no_heavy_library(files):
    code = f"""
import sys, enmf
ranker = enmf.Ranker.load({str(files["blend"])!r})
assert len(ranker.recommend("user-001", where={{"kind": "tea"}}))
assert len(ranker.recommend_for(user_attributes={{"a": {{"club": "tea-club", "age": 30}}}}))
assert not {{"sklearn", "tensorflow"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_new_items_and_users_are_measured_apart(models):
    rows = [(user, NEW_ITEMS[code], 5) for code, user in enumerate(USERS)]
    rows += [("a", f"item-{code:03}", 5) for code in range(0, OLD, 4)]
    rows += [(USERS[0], models["blend"].recommend(USERS[0], 1)["item"][0], 5)]
    test, options = pd.DataFrame(rows, columns=["user", "item", "rating"]), {"metrics": ["hr@3"]}
    table = models["blend"].evaluate_cold_start(test, **options, user_attributes=GUESTS)
    assert table.to_dict("index") == {
        "new items": {"users": 4, "items": 4, "hr@3": 1},
        "new users": {"users": 1, "items": 30, "hr@3": 1},
        "the rest": {"users": 1, "items": 1, "hr@3": 1},
    }
    assert models["enmf-ls"].evaluate_cold_start(test, **options).loc["new items", "hr@3"] == 0
    blind, told = (
        models["bayes"].evaluate_cold_start(test, user_attributes=one) for one in (None, GUESTS)
    )
    assert told.loc["new users", "rmse"] < blind.loc["new users", "rmse"]


def test_shuffled_user_attributes_give_everyone_nearly_the_same_scores(log):
    shuffled = people().assign(club=np.random.default_rng(0).permutation(people()["club"]))
    model = enmf.HybridENMF(dim=DIM)
    model.fit(log.with_side(shuffled), epochs=1, verbose=0)
    told = model.recommend_for({"a": []}, 999, user_attributes=GUESTS).set_index("item")["score"]
    usual = model.recommend_for({"b": []}, 999, user_attributes=GUESTS).set_index("item")["score"]
    assert (told / usual).dropna().between(0.8, 1.25).all()


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", ["enmf-hybrid", "userreg-bayes"])
@pytest.mark.parametrize(
    "cells", [list("wxyz"), [None, None, None, "a b"], [1] * 4, ["! ?"] * 4, [[1.0, 2.0]] * 4]
)
def test_attributes_that_tell_nothing_still_give_finite_lists(name, cells):
    rows = pd.DataFrame({"user": [1, 1, 2, 3], "item": [1, 2, 2, 3], "rating": [5, 3, 4, 1]})
    users, items = (pd.DataFrame({role: [1, 2, 3, 4], "a": cells}) for role in ("user", "item"))
    settings = {"history_dim": DIM} if "bayes" in name else {}
    model = enmf.create(name, dim=DIM, epochs=2, **settings)
    model.fit(enmf.Interactions.from_frame(rows).with_side(users, items), verbose=0)
    for lists in model.recommend(1), model.recommend_for(user_attributes=users[3:]):
        assert 4 in set(lists["item"]) and np.isfinite(lists["score"]).all()
    assert np.isfinite(model.similar_items()["score"]).all()
