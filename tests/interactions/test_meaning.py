"""What a row means: likes, returns, blank ratings and kinds of event."""

import json
import logging

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from enmf.errors import InputError
from enmf.interactions import Interactions, Vocabulary

WORTH = {"view": 1, "buy": 10, "refund": -10}
SHOP = pd.DataFrame({"who": list("aaab"), "item": list("xyyx"), "action": "view", "time": range(4)})
SHOP.loc[1, "action"] = "buy"


def log_of(name, values, items=None, **options):
    frame = pd.DataFrame({"user": "a", "item": items or range(len(values)), name: values})
    return Interactions.from_frame(frame, **options)


@pytest.mark.parametrize(
    "name, values",
    [
        ("plays", [3, 0]),
        ("quantity", [3, -1]),
        ("quantity", ["3", "(1)"]),
        ("quantity", ["3", "1-"]),
        ("rating", [1, 0]),
        ("rating", [1, -1]),
        ("label", [1, 0]),
        ("liked", [True, False]),
        ("is_click", ["TRUE", "false"]),
        ("feedback", ["like", "dislike"]),
        ("has_clicked", ["Y", "N"]),
        ("purchased", ["yes", ""]),
    ],
)
def test_no_is_seen_but_not_liked(name, values):
    log = log_of(name, values)
    assert log.liked.tolist() == [True, False] and log.consumed is None
    assert log.weights is None or np.isfinite(log.positive_weights()).all()


def test_a_label_counts_beside_a_rating_or_a_quantity(caplog):
    for other in ("rating", "quantity"):
        frame = pd.DataFrame({"user": 1, "item": [1, 2], other: 3, "clicked": [1, 0]})
        assert Interactions.from_frame(frame).liked.tolist() == [True, False]
    assert log_of("gut", [1, 0]).liked is None and "rating='gut'" in caplog.text


def test_min_rating_can_make_zero_a_like():
    assert log_of("rating", [1, 0, -1], min_rating=0).liked.tolist() == [True, True, False]


def test_returns_are_netted(caplog):
    log = log_of("quantity", [3, -1, 2, -2, 0.1, 0.2, -0.3, -1], list("xxyyzzzw"))
    assert log.weights.tolist() == [2, 0, 0, -1] and log.liked.tolist() == [True, *[False] * 3]
    assert "4 returns" in caplog.text


def test_a_blank_rating_is_seen_but_unrated():
    log = log_of("rating", ["5", "", "", "2"], list("xxyz"))
    np.testing.assert_array_equal(log.ratings, [5, np.nan, 2])
    assert log.rated.tolist() == [True, False, True] and log.liked is None
    assert log.with_min_rating(1).liked.tolist() == [True, False, True]


def test_notes_say_that_ratings_and_counts_are_not_used(caplog):
    caplog.set_level(logging.INFO, "enmf")
    log_of("rating", [1, 5], min_rating=4)
    assert "every row" not in caplog.text
    log_of("rating", [1, 5])
    assert "every row with a value from 1 to 5 is a like" in caplog.text
    Interactions.coerce(sparse.csr_array([[1, 30]]))
    assert "min_rating=" in caplog.text and 'values="weight"' in caplog.text


@pytest.mark.parametrize("values", ["rating", "weight"])
def test_a_matrix_can_say_no_or_nothing(values):
    log = Interactions.from_sparse(sparse.csr_array(([2, -1, 0], [0, 1, 2], [0, 3])), values=values)
    assert log.liked.tolist() == [True, False, False]
    assert log.consumed.tolist() == [True, True, False]


def test_a_matrix_must_be_indexed_by_the_models_ids():
    def coerce(shape, users, items):
        ids = users and Vocabulary(users), Vocabulary(items)
        return Interactions.coerce(sparse.eye_array(*shape), ids=ids).shape

    assert coerce((2, 3), [0, 1], [0, 1, 2]) == coerce((2, 3), None, ["2", "1"]) == (2, 3)
    with pytest.raises(InputError, match="transposed"):
        coerce((3, 2), [0, 1], [0, 1, 2])
    for items in (["tea", "mug", "pot"], [2, 0, 1], [5, 6]):
        with pytest.raises(InputError, match="positions where the model has item IDs"):
            coerce((2, 3), [0, 1], items)
    with pytest.raises(InputError, match=r"2\^31"):
        Interactions.coerce(sparse.coo_array(([1], ([0], [2**31]))))


@given(
    st.lists(
        st.tuples(
            *[st.integers(0, 2)] * 3, st.sampled_from(list(WORTH)), st.sampled_from([None, 4])
        ),
        min_size=1,
    )
)
def test_kinds_of_event(events):
    frame = pd.DataFrame(events, columns=["user", "item", "time", "event", "rating"])
    log = Interactions.from_frame(frame, event_weights=WORTH, consumed=["buy"])
    frame = frame.assign(weight=frame["event"].map(WORTH), consumed=frame["event"] == "buy")
    for part, source in [(log, frame), (log.events(), frame.assign(row=frame.index))]:
        keys = ["user", "item", "row"][: len(source.columns) - 5]
        found = part.to_frame().assign(consumed=part.consumed, row=np.arange(len(part)))
        found = found.set_index(keys).sort_index()
        expected = source.groupby(keys).agg({"weight": "sum", "consumed": "any", "rating": "last"})
        np.testing.assert_array_equal(found[expected.columns].astype(float), expected.astype(float))
    if frame["time"].nunique() > 1:
        before = frame[frame["time"] < frame["time"].max()].drop(columns="weight")
        again = Interactions.coerce(before, log.reading).reindexed(log.users, log.items)
        cut = log.split_at(frame["time"].max())[0]
        for name, values in again.values.items():
            np.testing.assert_array_equal(cut.values[name], values)


def test_quantities_multiply_the_weight_of_a_kind():
    frame = pd.DataFrame({"user": 1, "item": range(4), "event": ["view", "buy", *["refund"] * 2]})
    log = Interactions.from_frame(frame.assign(qty=[None, 2, -1, 1]), event_weights=WORTH)
    assert log.weights.tolist() == [1, 20, -10, -10] and log.consumed is None


def test_an_unused_event_column_gets_a_note(caplog):
    assert Interactions.from_frame(SHOP, user="who").consumed is None
    assert "'action' is not used" in caplog.text and "view, buy" in caplog.text


@pytest.mark.parametrize(
    "options, message",
    [
        ({"event_weights": {"buy": 1}}, "lacks 'view'"),
        ({"event_weights": ["buy"]}, "needs a finite number"),
        ({"event_weights": {"buy": np.nan, "view": 1}}, "needs a finite number"),
        ({"consumed": "bought"}, "names 'bought'.*'view', 'buy'"),
        ({"consumed": "buy", "event": False}, "needs a column"),
    ],
)
def test_mistakes_with_kinds(options, message):
    with pytest.raises(InputError, match=message):
        Interactions.from_frame(SHOP, user="who", **options)


def test_a_reading_applies_where_it_fits():
    options = {"user": "who", "time": False, "event_weights": WORTH, "consumed": ["buy"]}
    log = Interactions.from_frame(SHOP.assign(rating=5), **options, min_rating=4)
    reading = json.loads(json.dumps(log.reading))
    assert reading == options | {"min_rating": 4}
    views = Interactions.coerce(SHOP[2:].assign(rating=[1, 5]), reading)
    assert (
        views.liked.tolist() == [False, True] and views.times is None and not views.consumed.any()
    )
    plain = Interactions.coerce(pd.DataFrame({"user": [1], "item": [2]}), reading)
    assert plain.values == {} and plain.reading == reading
    assert Interactions.coerce(log_of("rating", [1, 5]), reading).min_rating == 4
    assert Interactions.coerce(sparse.csr_array([[1, 5]]), reading).liked.tolist() == [False, True]
    assert "min_rating" not in log.with_min_rating(None).reading
