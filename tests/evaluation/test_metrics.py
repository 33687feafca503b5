"""The evaluator against a literal, user-by-user version."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import enmf
from enmf.interactions import generate


def literal(ranking, relevant, k):
    places = [place for place, item in enumerate(ranking[:k], 1) if item in relevant]
    ideal = sum(1 / math.log2(place + 1) for place in range(1, min(k, len(relevant)) + 1))
    return {
        "hr": float(bool(places)),
        "recall": len(places) / len(relevant),
        "precision": len(places) / k,
        "ndcg": sum(1 / math.log2(place + 1) for place in places) / ideal,
        "mrr": 1 / places[0] if places else 0,
        "map": sum(n / place for n, place in enumerate(places, 1)) / min(k, len(relevant)),
    }


@given(st.integers(0, 2**31), st.integers(1, 40))
def test_metrics_equal_their_definitions(seed, k):
    rng = np.random.default_rng(seed)
    parts, scores = rng.choice(4, (12, 30), p=rng.dirichlet([3, 1, 1, 1])), rng.random((12, 30))
    parts[0, :3] = 1, 2, 3
    train, exclude, test = (sparse.csr_array((parts == part) * 1.0) for part in (1, 2, 3))
    expected, listed = {}, set()
    for user in np.flatnonzero((parts == 1).any(1) & (parts == 3).any(1)):
        ranking = [item for item in np.argsort(-scores[user]) if parts[user, item] in (0, 3)]
        expected[user] = literal(ranking, set(np.flatnonzero(parts[user] == 3)), k)
        listed |= set(ranking[:k])
    expected = pd.DataFrame(expected).T.add_suffix(f"@{k}")

    names = [*expected, f"coverage@{k}"]
    result = enmf.evaluate(lambda u: scores[u], test, train=train, exclude=exclude, metrics=names)
    assert result == pytest.approx({**expected.mean(), f"coverage@{k}": len(listed) / 30})
    np.testing.assert_allclose(result.per_user, expected)
    assert result.per_user.index.tolist() == expected.index.tolist()


def test_equal_scores_do_no_better_than_chance():
    """Items are numbered by popularity here, so listing ties by number would do very well."""
    frame = generate(3000, 1000, 30_000, side=False).to_frame()
    frame = frame.iloc[np.argsort(-frame.groupby("item")["user"].transform("size"), kind="stable")]
    train, test = enmf.Interactions.from_frame(frame).split_last()
    count = len(train.items)
    flat = enmf.evaluate(lambda u: np.zeros((len(u), count)), test, train=train, metrics="hr@100")
    by_number = enmf.evaluate(
        lambda u: -np.tile(np.arange(count), (len(u), 1)), test, train=train, metrics="hr@100"
    )
    assert flat["hr@100"] < 0.14 < 0.3 < by_number["hr@100"]


def log_of(*pairs):
    return pd.DataFrame([pair.split() for pair in pairs], columns=["user", "item"])


TRAIN = log_of("a x", "b y", "c z")


def last_is_best(users):
    return np.tile([0.0, 1, 2], (len(users), 1))


def test_unknown_and_repeated_rows_are_counted(caplog):
    test = log_of("a z", "a x", "b new", "stranger x")
    result = enmf.evaluate(last_is_best, test, train=TRAIN, metrics=["recall@1"])
    assert result.per_user["recall@1"].to_dict() == {"a": 1, "b": 0}
    counts = {"repeated_pairs": 1, "unknown_users": 1, "unknown_items": 1, "users": 2}
    assert counts.items() <= result.counts.items()
    assert len(caplog.records) == 3


@pytest.mark.parametrize(
    ("scorer", "test", "metric", "message"),
    [
        (last_is_best, TRAIN, "hr@1", "split the log first"),
        (last_is_best, log_of("stranger x"), "hr@1", "no test user"),
        (last_is_best, log_of("a y"), "hr@0", "ndcg@K"),
        (last_is_best, log_of("a y"), "rmse", "no metric 'rmse'"),
        (lambda users: last_is_best(users) * np.nan, log_of("a y"), "hr@1", "NaN"),
        (lambda users: np.ones(3), log_of("a y"), "hr@1", "shape"),
    ],
)
def test_what_cannot_be_measured_is_an_error(scorer, test, metric, message):
    with pytest.raises(enmf.InputError, match=message):
        enmf.evaluate(scorer, test, train=TRAIN, metrics=[metric])
