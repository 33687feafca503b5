"""IDs, filters and unknown users in `recommend`."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import enmf
from tests.small import DIM, small_log

LOG = small_log()
ITEMS, USERS = list(LOG.items), list(LOG.users)


@pytest.fixture(scope="module")
def model():
    model = enmf.LeastSquaresENMF(dim=DIM)
    model.fit(LOG, verbose=0)
    return model


def popular(users, items):
    model = enmf.create("mostpopular")
    model.fit(pd.DataFrame({"user": users, "item": items}), verbose=0)
    return model


item_lists = st.none() | st.lists(st.sampled_from([*ITEMS, "unknown"]))


@given(
    st.lists(st.sampled_from(USERS), max_size=5),
    st.integers(1, 50),
    st.booleans(),
    item_lists,
    item_lists,
)
def test_filters_equal_filtering_every_prediction(model, users, k, exclude_seen, allow, deny):
    lists = model.recommend(users, k, exclude_seen, allow, deny)
    expected = []
    for user in users:
        seen = LOG.to_frame().query("user == @user")["item"] if exclude_seen else []
        eligible = set(ITEMS) & set(ITEMS if allow is None else allow) - {*seen, *(deny or [])}
        pairs = pd.DataFrame({"user": user, "item": sorted(eligible)})
        best = pairs["item"][np.argsort(-model.predict(pairs))[:k]]
        expected += [(user, item, rank) for rank, item in enumerate(best, 1)]
    assert list(lists[["user", "item", "rank"]].itertuples(index=False)) == expected


PAIR_FORMS = [
    lambda pairs: pairs,
    lambda pairs: pairs.to_numpy(),
    lambda pairs: list(pairs.itertuples(index=False, name=None)),
    lambda pairs: pairs.groupby("user")["item"].agg(list),
    lambda pairs: pairs.groupby("user")["item"].agg(set).to_dict(),
    enmf.Interactions.from_frame,
]
some_pairs = st.lists(st.tuples(*map(st.sampled_from, (USERS[:3], ITEMS))), min_size=1, max_size=40)


@given(some_pairs, some_pairs, st.sampled_from(PAIR_FORMS), st.booleans(), st.booleans())
def test_filters_for_each_user_in_any_form(model, allow, deny, form, restrict, exclude_seen):
    users, options = [USERS[1], "stranger", *USERS[:4]], {"on_unknown": "skip"}
    everything = model.recommend(users, len(ITEMS), exclude_seen, **options)
    pairs = list(zip(everything["user"], everything["item"], strict=True))
    kept = everything[[one not in deny and (one in allow or not restrict) for one in pairs]]
    lists_so_far = (everything["rank"] == 1).cumsum()
    allow, deny = (form(pd.DataFrame(one, columns=["user", "item"])) for one in (allow, deny))
    found = model.recommend(users, 3, exclude_seen, allow if restrict else None, deny, **options)
    expected = kept.groupby(lists_so_far).head(3).reset_index(drop=True)
    assert_frame_equal(found.drop(columns="rank"), expected.drop(columns="rank"), atol=1e-6)


def test_ids_and_histories_in_tensors_and_series(model):
    users, items = USERS[:2], ITEMS[:3]
    expected = model.recommend(users, exclude=items)
    assert_frame_equal(model.recommend(tf.constant(users), exclude=tf.constant(items)), expected)
    assert_frame_equal(model.recommend(tf.constant(users[0])), model.recommend(users[0]))
    ratings = pd.Series([5, 0, 4], items)
    expected = model.recommend_for({"guest": [items[0], items[2]]}, exclude=items)
    for history in (ratings, list(ratings.items()), tf.constant([items[0], items[2]])):
        assert_frame_equal(model.recommend_for({"guest": history}, exclude=items), expected)


def test_candidates_are_ranked_for_each_user_and_none_is_lost(model):
    users, items = [USERS[1], USERS[0]] * 4, ["new", *ITEMS[:6], ITEMS[1]]
    candidates = pd.DataFrame({"user": users, "item": items, "price": range(8)})
    scores = model.predict(candidates, on_unknown="empty")
    assert np.isnan(scores).tolist() == [True] + [False] * 7
    expected = candidates.assign(score=scores).sort_values(["user", "score"], ascending=False)
    expected = expected.reset_index(drop=True).assign(rank=[1, 2, 3, 4] * 2)
    assert_frame_equal(model.rank(candidates, on_unknown="empty"), expected)
    with pytest.raises(enmf.InputError, match="item 'new'"):
        model.rank(candidates)


def test_the_bayesian_models_rank_is_a_setting_and_a_call():
    model = enmf.create("bayesianmf", dim=DIM, rank=5)
    model.fit(LOG, epochs=1, verbose=0)
    assert model.rank == 5
    assert len(model.rank({USERS[0]: ITEMS[:3]})) == 3


def test_side_information_that_is_not_used_gets_a_note(caplog):
    enmf.create("mostpopular").fit(LOG, verbose=0)
    assert "MostPopular does not use the side information" in caplog.text
    assert "item_attributes" in caplog.text


def test_the_result_is_an_ordinary_frame(model):
    lists = model.recommend(USERS[0], k=3)
    assert_frame_equal(lists, pd.DataFrame(lists.to_dict("list")).astype({"score": "float32"}))
    lists.loc[0, "rank"], lists.columns.name = 9, "changed"
    lists.insert(0, "extra", 1)
    again = model.recommend(USERS[0], k=3)
    assert (again["rank"][0], again.columns.name, again.shape) == (1, None, (3, 4))


def test_numbers_and_their_text_are_the_same_id():
    text = popular(["42", "007", "7", "7"], ["x", "y", "x", "z"])
    assert_frame_equal(text.recommend(42), text.recommend(["42"]))
    assert text.recommend("007")["item"].tolist() == ["x", "z"]
    assert text.recommend(7)["item"].tolist() == ["y"]
    numbers = popular([42, 7], [1, 2**53 + 1])
    assert numbers.recommend("42")[["user", "item"]].to_numpy().tolist() == [[42, 2**53 + 1]]


def test_unknown_users_follow_on_unknown(model):
    users = ["stranger", USERS[0], 99]
    with pytest.raises(enmf.InputError, match=r"'stranger'.*1 more.*on_unknown"):
        model.recommend(users)
    known = model.recommend(USERS[0], k=2)
    assert_frame_equal(model.recommend(users, k=2, on_unknown="skip"), known)
    top = model.recommend("stranger", k=3, on_unknown="popular")["item"]
    counts = LOG.to_frame()["item"].value_counts()
    assert counts[top].tolist() == counts[:3].tolist()
    denied = pd.DataFrame({"user": [99], "item": top[:1]})
    lists = model.recommend(users, k=2, on_unknown="popular", exclude=denied)
    assert lists["user"].tolist() == ["stranger"] * 2 + [USERS[0]] * 2 + ["99"] * 2
    assert lists["item"].tolist() == [*top[:2], *known["item"], *top[1:3]]


def test_a_user_of_the_log_without_training_rows_is_unknown():
    model = enmf.create("mostpopular")
    model.fit(LOG.take(LOG.user_codes != 0), verbose=0)
    assert USERS[0] not in set(model.recommend()["user"])
    with pytest.raises(enmf.InputError, match="not in the training data"):
        model.recommend(USERS[0])


def test_a_direct_assignment_reaches_the_results():
    model = popular(["a", "b", "c"], ["x", "x", "y"])
    assert model.recommend("a", 1, exclude_seen=False)["item"][0] == "x"
    model.weights[0].assign_add([[0.0], [5.0]])
    assert model.recommend("a", 1, exclude_seen=False)["item"][0] == "y"


def test_threads_get_the_same_lists(model):
    expected = [model.recommend(user) for user in USERS]
    model.set_weights(model.get_weights())
    with ThreadPoolExecutor(8) as pool:
        for found, wanted in zip(pool.map(model.recommend, USERS), expected, strict=True):
            assert_frame_equal(found, wanted)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.recommend(k=0), "k must be"),
        (lambda model: model.recommend(k=2.5), "k must be"),
        (lambda model: model.recommend(on_unknown="ignore"), "'popular'"),
        (lambda model: model.similar_items("nothing"), "item 'nothing'"),
        (lambda model: model.explain(USERS, ITEMS[0]), "one user"),
        (lambda model: model.predict(pd.DataFrame({"user": USERS[:1], "item": "?"})), r"item '\?'"),
        (lambda model: model.recommend(exclude=np.ones(len(ITEMS), bool)), "understand exclude"),
        (lambda model: model.recommend(items=len), "understand items"),
        (lambda model: model.recommend(items={ITEMS[0]: 0.5}), "understand items"),
        (lambda model: model.recommend(exclude=[(1, 2, 3)]), "a user and an item"),
        (lambda model: model.recommend(exclude_seen=ITEMS), "True or False"),
        (lambda model: model.recommend({USERS[0]: ITEMS}), "flat list"),
        (lambda model: model.recommend_for({"a": pd.Series([5, 3], [7, 9])}), "to_dict"),
        (lambda model: model.recommend_for({"a": {ITEMS[0]: "good"}}), "must be a number"),
        (lambda model: model.predict([1, 2]), "DataFrame"),
        (lambda model: model.evaluate(LOG, metric="hr@1"), "no option metric"),
    ],
)
def test_a_bad_call_names_its_cause(model, call, message):
    with pytest.raises(enmf.InputError, match=message):
        call(model)
