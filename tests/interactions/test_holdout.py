import datetime
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from enmf.errors import InputError
from enmf.interactions import Interactions
from enmf.interactions.cuts import cut
from enmf.interactions.holdout import hold_out, hold_outs
from enmf.interactions.repeats import merged
from tests.interactions.test_log import EVENTS, literally_merged, log_of, rows

DAY = 86_400
NEW_YEAR = 1_704_067_200  # 2024-01-01


def visits(users, days=364, each=6, start=NEW_YEAR, step=DAY):
    """Each user comes on some random days, and takes three items."""
    rng = np.random.default_rng(0)
    times = start + step * rng.integers(days, size=users * each).repeat(3)
    frame = {"user": np.arange(users).repeat(3 * each), "item": rng.integers(50, size=len(times))}
    return Interactions.from_frame(pd.DataFrame(frame | {"time": times}))


@given(EVENTS, st.sampled_from([None, 3]))
def test_the_last_basket_is_cut_from_the_raw_events(events, least):
    assume(least is None or any(row[2] >= least for row in literally_merged(events)))

    def held(event):
        liked = [e[3] for e in events if e[0] == event[0] and e[2] >= (least or 0)]
        return len(set(liked)) > 1 and event[3] >= max(liked)

    rest, test = log_of(events, min_rating=least).split_last(by="basket")
    assert rows(rest) == literally_merged([e for e in events if not held(e)])
    assert rows(test) == literally_merged([e for e in events if held(e)])


@given(EVENTS, st.integers(1, 3), st.integers(1, 3))
def test_a_backtest_trains_on_all_that_came_before_each_period(events, periods, length):
    end = max(e[3] for e in events) + 1
    expected = [
        [
            literally_merged([e for e in events if low <= e[3] < high])
            for low, high in ((-99, start), (start, start + length))
        ]
        for start in range(end - periods * length, end, length)
    ]
    if all(part for split in expected for part in split):
        found = log_of(events).backtest(periods, length)
        assert [list(map(rows, split)) for split in found] == expected
    else:
        with pytest.raises(InputError, match=r"nothing to train on|no event in"):
            log_of(events).backtest(periods, length)


@given(EVENTS, st.integers(0, 99), st.booleans())
def test_a_cut_equals_merging_each_side_of_the_raw_events(events, seed, shuffled):
    rng = np.random.default_rng(seed)
    raw = log_of(events).events()
    ratings = np.where(rng.random(len(raw)) < 0.2, np.float32("nan"), raw.ratings)
    log = merged(replace(raw, ratings=ratings, consumed=rng.random(len(raw)) < 0.5))
    log = log.take(rng.permutation(len(log))) if shuffled else log
    raw, starts = log.events(), rng.integers(-3, 6, len(log.users))
    held = raw.times >= starts[raw.user_codes]
    for part, expected in zip(cut(log, starts), (raw.take(~held), raw.take(held)), strict=True):
        for found, wanted in ((part, merged(expected)), (part.events(), expected)):
            assert (
                replace(found, repeats=None).checksum() == replace(wanted, repeats=None).checksum()
            )


@pytest.mark.parametrize("length", ["14d", "2 weeks", "336h", datetime.timedelta(14), 14 * DAY])
def test_lengths(length):
    ((train, test),) = visits(300).backtest(length=length)
    assert (train.times.max(), test.times.min()) == (NEW_YEAR + 349 * DAY, NEW_YEAR + 350 * DAY)


@given(EVENTS, st.integers(0, 9))
def test_a_random_part_tests_every_user_who_keeps_a_row(events, seed):
    log = log_of(events)
    train, test, *_ = hold_out(log, "random", seed=seed)
    assert sorted(rows(train) + rows(test)) == sorted(rows(log))
    assert set(train.user_codes) == set(log.user_codes)
    assert set(test.user_codes) == set(np.flatnonzero(np.bincount(log.user_codes) > 1))


@pytest.mark.parametrize(
    "log, kind, words",
    [
        (visits(2000), "period", "the 28 days from 2024-12-02"),
        (visits(300, each=4), "period", "the 56 days from 2024-11-04"),
        (visits(60), "basket", "too few users come back"),
        (visits(2000, start=1, step=1), "basket", "each user's last basket"),
        (visits(2000, each=1), "random", "two different times"),
        (Interactions.from_frame(visits(300).to_frame(), time=False), "random", "no times"),
    ],
)
def test_the_policy_follows_what_the_log_has(log, kind, words):
    split = hold_out(log)
    assert split.kind == kind and words in split.words and len(split.test)


def test_periods_from_a_date_share_out_the_rest_of_the_log():
    first, second = hold_outs(visits(300), periods=2, test_from="2024-12-01")
    assert first.train.times.max() < NEW_YEAR + 335 * DAY == first.test.times.min()
    assert first.test.times.max() == second.train.times.max() < second.test.times.min()


def test_a_rating_model_is_tested_on_low_ratings_too():
    log = log_of([(1, 1, 5, 1, 1), (1, 2, 5, 2, 1), (1, 3, 1, 3, 1)], min_rating=4)
    test = hold_out(log, "last", ratings=True).test
    assert test.ratings.tolist() == [1] and test.min_rating == 4


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda log: log.backtest(0), "at least 1"),
        (lambda log: log.backtest(length="soon"), "like '12h'"),
        (lambda log: log.backtest(length=-1), "like '12h'"),
        (lambda log: log.backtest(3, "200d"), "nothing to train on"),
        (lambda log: hold_out(log, "week"), "must be one of"),
        (lambda log: hold_out(log, "basket", test_from="2024-06-01"), "cannot be used with"),
        (lambda log: hold_out(log, test_from="2030-01-01"), "one side empty"),
        (lambda log: hold_out(log.from_frame(log.to_frame(), time=False), "period"), "no times"),
    ],
)
def test_mistakes(call, message):
    with pytest.raises(InputError, match=message):
        call(visits(20))
