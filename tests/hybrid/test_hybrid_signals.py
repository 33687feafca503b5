"""The signals and the blend, against literal versions."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, sparse, special

from enmf.hybrid import softmax
from enmf.hybrid.blend import Blend
from enmf.hybrid.histories import MOST_EVENTS, Clock, Histories, Weighing
from enmf.hybrid.signals import Counted
from enmf.hybrid.signals.kinds import OfPairs, OfVectors, People, Wanted
from enmf.hybrid.signals.source import Source
from enmf.interactions import Interactions
from enmf.ranking.training_set import TrainingSet
from tests.hybrid.shop import DAY, START

seeds = st.integers(0, 10_000)


def random_source(seed):
    """Also each user's (item, time) events, the latest first. Times tie, and pairs repeat."""
    rng = np.random.default_rng(seed)
    columns = {"user": rng.integers(6, size=70), "item": rng.integers(12, size=70)}
    frame = pd.DataFrame(columns | {"time": START + DAY * rng.integers(9, size=70)})
    log = Interactions.from_frame(frame)
    frame["item"] = log.items.encode(frame["item"])
    latest_first = frame.sort_values("time", kind="stable")[::-1]
    rows = [latest_first[latest_first["user"] == user].to_numpy()[:, 1:] for user in log.users]
    return Source(TrainingSet.of(log), Histories.of(log, Clock.of(log))), rows


def literal_weights(history, weighing, clock):
    times = history[:, 1]
    by_time = (times[0] - times) / weighing.before_last + (clock.end - times) / weighing.before_end
    by_size = len(times) ** weighing.by_events * len(set(times)) ** weighing.by_baskets
    return weighing.per_step ** np.arange(len(times)) * 0.5 ** (by_time / clock.unit) / by_size


def everything(source):
    users, items = source.data.shape
    wanted = Wanted.of(np.arange(users + 1) * items, np.tile(np.arange(items), users))
    tastes = np.random.default_rng(0).standard_normal((users, 8), np.float32)
    return People(source.histories.events(np.arange(users)), tastes), wanted


WEIGHINGS = [
    Weighing(per_step=0),
    Weighing(per_step=0.7, by_events=0.5),
    Weighing(before_last=0.5, by_baskets=1),
    Weighing(before_end=2),
]


@given(seeds, st.integers(-4, 2), st.integers(1, 12))
def test_a_table_keeps_the_strongest_sums_over_a_window(seed, offset, keep):
    source, histories = random_source(seed)
    weights, count = [1.0, 0.6, 0.25], source.data.shape[1]
    sums = np.zeros((count, count))
    for history in histories:
        for place, (item, _) in enumerate(history):
            for at, weight in enumerate(weights, place + offset):
                if 0 <= at < len(history) and history[at, 0] != item:
                    sums[item, history[at, 0]] += weight / len(history) ** 0.8
    expected = np.sqrt(sums * np.outer(source.popularity**-0.5, source.popularity**-0.3))

    options = {"keep": keep, "damping": (0.5, 0.3), "by_activity": 0.8}
    found = sparse.csr_array(source.nearby(offset, weights, **options)[::-1], sums.shape).toarray()
    assert_allclose(found[found > 0], expected[found > 0], rtol=1e-5)
    assert ((found > 0).sum(axis=1) == (expected > 0).sum(axis=1).clip(max=keep)).all()
    assert_allclose(np.sort(found)[:, -keep:], np.sort(expected)[:, -keep:], rtol=1e-5)


@given(seeds, st.integers(1, 20))
def test_pair_signals_are_weighted_histories_times_the_table(seed, reach):
    source, histories = random_source(seed)
    count = source.data.shape[1]
    table = sparse.random_array((count, count), density=0.4, format="csr", rng=seed)
    arrays = table.indptr, table.indices, table.data
    signal = OfPairs.of("x", arrays, WEIGHINGS[:3], WEIGHINGS[3:], reach)
    found = signal.values(*everything(source)).reshape(len(histories), count, 4)
    for history, values in zip(histories, found, strict=True):
        for column, weighing in enumerate(WEIGHINGS):
            rows = table.toarray()[history[:reach, 0]] ** (2 if column == 3 else 1)
            expected = literal_weights(history, weighing, source.clock)[:reach] @ rows
            assert_allclose(values[:, column], expected, rtol=1e-4, atol=1e-6)


@given(seeds)
def test_vector_signals_are_cosines(seed):
    source, histories = random_source(seed)
    rng, (people, wanted) = np.random.default_rng(seed), everything(source)
    vectors, mapping = rng.normal(size=(source.data.shape[1], 8)), rng.normal(size=(8, 8))
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    signal = OfVectors.of("xxxxx", vectors.astype(np.float32), mapping, WEIGHINGS)
    found = signal.values(people, wanted).reshape(len(histories), -1, 5)
    for history, taste, values in zip(histories, people.tastes, found, strict=True):
        sums = [literal_weights(history, x, source.clock) @ units[history[:, 0]] for x in WEIGHINGS]
        own = np.array([taste @ mapping, *sums])
        assert_allclose(values, units @ own.T / np.linalg.norm(own, axis=1), atol=3e-3)


def test_a_log_gets_the_signals_that_it_can_support(events):
    def labels(frame):
        log = Interactions.from_frame(frame)
        signals = Counted.of(TrainingSet.of(log), Clock.of(log)).signals
        return {label for signal in signals for label in signal.labels} - {"no history"}

    always, frame = {"neighbours", "popularity"}, events[:500]
    assert labels(frame) == always | {"followers", "trend", "again"}
    assert labels(frame.drop_duplicates(["user", "item"])) == always | {"followers", "trend"}
    assert labels(frame.assign(time=range(500))) == always | {"followers", "again"}
    assert labels(frame.assign(time=START)) == labels(frame[["user", "item"]]) == always


def test_without_times_the_order_of_rows_changes_nothing(events):
    log = Interactions.from_frame(events[["user", "item"]])
    shuffled = log.take(np.random.default_rng(0).permutation(len(log)))
    assert np.array_equal(*(Histories.of(one, Clock.of(one)).items for one in (log, shuffled)))


def test_only_the_latest_events_of_a_huge_history_are_read():
    rows = np.arange(3 * MOST_EVENTS)
    log = Interactions.from_frame(pd.DataFrame({"user": 0, "item": rows, "time": rows}))
    events = Histories.of(log, Clock.of(log)).events(np.array([0]))
    assert log.items.decode(events.items).tolist() == rows[::-1][:MOST_EVENTS].tolist()


def test_a_blend_fits_itself_to_other_signals():
    blend = Blend(("a", "b", "b"), np.float32([[1, 2, 3], [0, 0, 4], [1, 1, 1]]), 0.5)
    assert blend(np.float32([1, 1, 1])) == 8.5
    assert blend.aligned(("b", "new", "b"))(np.float32([1, 9, 1])) == 7.5


@given(seeds)
def test_the_regression_finds_the_minimum(seed):
    rng = np.random.default_rng(seed)
    features, others = (rng.standard_normal(x, np.float32) for x in [(60, 7, 3), (60, 7)])
    targets = (features @ [1, -1, 0] + rng.normal(size=(60, 7)) > 1).astype(np.float32)

    def loss(weights):
        fit = -np.sum(targets * special.log_softmax(features @ weights + others, axis=1))
        return fit + softmax.PENALTY / 2 * weights @ weights

    best = optimize.minimize(loss, np.zeros(3)).fun
    assert math.isfinite(best)
    assert loss(softmax.softmax_regression(features, targets, others)) == pytest.approx(best, 1e-4)
