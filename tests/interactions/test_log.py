import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import sparse

from enmf.errors import InputError
from enmf.interactions import Interactions, Vocabulary, pair_columns

COLUMNS = ["user", "item", "rating", "time", "weight"]
SMALL, POSITIVE = st.integers(0, 5), st.integers(1, 5)
EVENTS = st.lists(
    st.tuples(SMALL, SMALL, POSITIVE, st.integers(-3, 5), POSITIVE), min_size=2, max_size=40
)


def log_of(events, **options):
    return Interactions.from_frame(pd.DataFrame(events, columns=COLUMNS), **options)


def rows(log):
    return list(log.to_frame().itertuples(index=False, name=None))


def literally_merged(events):
    kept = []
    for pair in {event[:2] for event in events}:
        own = [at for at, event in enumerate(events) if event[:2] == pair]
        last = max(own, key=lambda at: (events[at][3], at))
        kept.append((last, (*events[last][:4], sum(events[at][4] for at in own))))
    return [row for _, row in sorted(kept)]


@given(EVENTS)
def test_repeats_keep_the_latest_event_and_sum_weights(events):
    assert rows(log_of(events)) == literally_merged(events)


def test_a_few_repeats_among_many_rows():
    events = list(map(tuple, np.random.default_rng(0).integers(1, 70, (300, 5)).tolist()))
    assert 290 < len(log_of(events)) + 8 < 308 and rows(log_of(events)) == literally_merged(events)


@given(EVENTS)
def test_events_come_back_as_they_were_read(events):
    assert rows(log_of(events).events()) == events


@given(EVENTS, st.sampled_from(["time", "row", "random"]), st.sampled_from([None, 3]))
def test_split_last(events, by, min_rating):
    assume(any(row[2] >= 3 for row in literally_merged(events)))
    log = log_of(events, min_rating=min_rating)
    rest, held = log.split_last(by, seed=1)
    assert rows(rest) == [row for row in rows(log) if row not in rows(held)]
    assert rest.users is held.users is log.users
    for user in log.users:
        liked = [row for row in rows(log) if row[0] == user and row[2] >= (min_rating or 0)]
        taken = [row for row in rows(held) if row[0] == user]
        assert len(taken) == (len(liked) > 1)
        if taken:
            allowed = {"row": liked[-1:], "time": sorted(liked, key=lambda row: row[3])[-1:]}
            assert taken[0] in allowed.get(by, liked)


@given(EVENTS, st.integers(-2, 5))
def test_split_at_cuts_events_before_merging(events, time):
    log = log_of(events)
    # The events must also outlive an earlier selection of rows.
    log = log.take(log.item_codes != 1)
    events = [event for event in events if log.items.encode(event[1])[0] != 1]
    before, after = [e for e in events if e[3] < time], [e for e in events if e[3] >= time]
    assume(before and after)
    assert list(map(rows, log.split_at(time))) == [
        literally_merged(before),
        literally_merged(after),
    ]


@given(EVENTS)
def test_reordered_rows_keep_their_events(events):
    log = log_of(events)
    assume(log.times.max() >= 2 > min(event[3] for event in events))
    backwards = log.take(-1 - np.arange(len(log)))
    assert sorted(rows(backwards.split_at(2)[0])) == sorted(rows(log.split_at(2)[0]))


@given(EVENTS, EVENTS)
def test_concat_is_reading_both(first, second):
    assert rows(log_of(first).concat(log_of(second))) == literally_merged(first + second)


@given(EVENTS, st.floats(0.01, 0.99))
def test_split_random(events, share):
    log = log_of(events)
    assume(len(log) > 1)
    rest, held = log.split_random(share, seed=3)
    assert sorted(rows(rest) + rows(held)) == sorted(rows(log))
    assert len(rest) and len(held) and abs(len(held) - share * len(log)) <= 1


def test_seeds_decide_random_splits():
    log = log_of([(n % 10, n, 1, 1, 1) for n in range(100)])
    for split in (lambda n: log.split_random(0.2, n), lambda n: log.split_last("random", n)):
        assert rows(split(0)[1]) == rows(split(0)[1]) != rows(split(1)[1])


@pytest.mark.parametrize("fraction", ["", ".25"])
@pytest.mark.parametrize(
    "time",
    ["2024-02-01", pd.Timestamp("2024-02-01 01:00+01:00"), 1706745600, 1706745600000, "1706745600"],
)
def test_split_at_takes_dates_and_numbers(time, fraction):
    dates = [f"2024-01-31 23:59:59{fraction}", "2024-02-01 00:00:00"]
    log = Interactions.from_frame(pd.DataFrame({"user": 1, "item": [1, 2], "date": dates}))
    assert [part.to_frame()["item"].tolist() for part in log.split_at(time)] == [[1], [2]]


def test_concat_aligns_time_units():
    joined = log_of([(1, 1, 1, 1_700_000_001, 1)]).concat(log_of([(1, 2, 1, 1_700_000_000_500, 1)]))
    assert joined.times.tolist() == [1_700_000_001_000, 1_700_000_000_500]


def test_without_times_nothing_splits_by_row_in_silence():
    log = Interactions.from_frame(
        pd.DataFrame({"user": list(range(20)) * 2, "item": [0] * 20 + [1] * 20})
    )
    for split in (log.split_last, lambda: log.split_at(1)):
        with pytest.raises(InputError, match="no times"):
            split()


def test_filter_once_and_to_a_fixed_point():
    pairs = ["ax", "ay", "bx", "by", "cy", "cz", "dz", "dw"]
    log = Interactions.from_frame(pd.DataFrame(map(list, pairs), columns=["user", "item"]))
    assert list(log.filter(2, 2, repeat=False).users) == ["a", "b", "c"]
    core = log.filter(min_user=2, min_item=2)
    assert ["".join(row) for row in rows(core)] == pairs[:4] and core.shape == (2, 2)


def test_weights_are_log_scaled_over_liked_rows():
    events = [(1, 1, 5, 1, 1), (1, 2, 5, 1, 350_000), (1, 3, 1, 1, 9)]
    log = log_of(events, min_rating=4)
    assert log.liked.tolist() == [True, True, False] and log.with_min_rating(1).liked is None
    logs = 1 + np.log1p([1, 350_000, 9])
    np.testing.assert_allclose(log.positive_weights(), logs / logs[:2].mean(), rtol=1e-6)
    assert log_of(events, weight_scale="raw").positive_weights().tolist() == [1, 350_000, 9]
    assert log_of(events, weight=False).positive_weights() is None


@pytest.mark.parametrize(
    "form", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array, sparse.lil_array]
)
def test_sparse_round_trip_keeps_the_shape(form):
    dense = np.array([[0, 2, 0], [0, 0, 0], [3, -1, 0]])
    log = Interactions.coerce(form(dense))
    assert rows(log) == [(0, 1, 2), (2, 0, 3), (2, 1, -1)]
    np.testing.assert_array_equal(log.to_sparse().toarray(), dense)


def test_sparse_duplicates_add_up_and_the_matrix_is_untouched():
    matrix = sparse.csr_array(([1.0, 2.0, 0.0], [1, 1, 0], [0, 3]), (1, 2))
    assert rows(Interactions.from_sparse(matrix)) == [(0, 0, 0), (0, 1, 3)]
    assert matrix.data.tolist() == [1, 2, 0]
    assert Interactions.from_sparse(matrix, values="weight").weights.tolist() == [0, 3]


def test_a_log_does_not_share_memory_with_its_frame():
    frame = pd.DataFrame({"user": [1], "item": [2], "rating": np.float32([3]), "time": [4]})
    log = Interactions.from_frame(frame)
    frame.iloc[0] = 9
    assert rows(log) == [(1, 2, 3, 4)]


def test_frames_with_ids_in_the_index_or_without_names():
    frame = pd.DataFrame({"userId": ["a", "a"], "movieId": [2, 2], "rating": ["3", "4,5"]})
    for form in (frame.set_index(["userId", "movieId"]), frame.set_axis(range(3), axis=1)):
        assert rows(Interactions.from_frame(form)) == [("a", 2, 4.5)]
        assert [column.tolist() for column in pair_columns(form)] == [["a", "a"], [2, 2]]


def test_reindexed():
    log = log_of([(1, 7, 1, 1, 1), (2, 8, 1, 1, 1)])
    assert log.reindexed(log.users, log.items) is log
    moved = log.reindexed(Vocabulary([5, 2, 1]), log.items)
    assert moved.user_codes.tolist() == [2, 1] and rows(moved) == rows(log)


def test_checksum_follows_the_contents():
    events = [(1, 7, 1, 1, 1), (2, 8, 2, 1, 1)]
    log = log_of(events)
    assert log.checksum() == Interactions.from_frame(log.to_frame().astype(str)).checksum()
    others = [log, log.take([1, 0]), log.with_min_rating(2), log_of(events, weight=False)]
    others += [log_of([events[0], (2, 9, 2, 1, 1)])]
    others += [log.with_side(links={"trust": pd.DataFrame([edge])}) for edge in ((1, 2), (2, 1))]
    assert len({other.checksum() for other in others}) == len(others)


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda log: log.split_last(by="date"), "'basket', 'row' or 'random'"),
        (lambda log: log.split_random(10), "between 0 and 1"),
        (lambda log: log.split_at("2030-01-01"), "one side empty"),
        (lambda log: log.split_at("01/02/2024"), "a date such as"),
        (lambda log: log.filter(min_user=9), "leave no interaction"),
        (lambda log: log.with_min_rating(9), "no rating reaches"),
        (lambda log: log.take([0, 0]), "repeated"),
        (lambda log: log.take([True]), "mask"),
        (lambda log: log.reindexed(Vocabulary([5]), log.items), "lacks the ID 1"),
        (lambda log: log.concat(log.to_frame()[["user", "item"]]), "only one of the two"),
        (lambda log: log.coerce("log.csv"), r"read\(path\)"),
        (lambda log: log.coerce(log.to_frame()[:0]), "no row"),
        (lambda log: log.coerce(log.to_frame().assign(user=None)), "every row lacks a user"),
        (lambda log: log.coerce(log.to_frame().assign(rating=[1, "?"])), "row 1, column 'rating'"),
        (lambda log: log.coerce(log.to_frame().assign(time=[1, None])), "row 1, column 'time'"),
        (lambda log: log.coerce(sparse.csr_array([[0, np.nan]])), "row 0, column 1"),
        (lambda log: log.from_frame(log.to_frame(), weight_scale="sqrt"), "'log' or 'raw'"),
        (lambda log: log.from_frame(log.to_frame(), rating=False, min_rating=1), "rating column"),
    ],
)
def test_mistakes(call, message):
    with pytest.raises(InputError, match=message):
        call(log_of([(1, 1, 1, 1, 1), (1, 2, 2, 2, 1)]))


def test_the_data_layer_needs_no_tensorflow():
    code = (
        "import sys, data.splits; assert 'pandas' not in sys.modules; import data.loaders;"
        "assert not {'tensorflow', 'keras', 'numba'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
