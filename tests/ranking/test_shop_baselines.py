import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from pandas.testing import assert_frame_equal

import enmf

DAY = 86_400


def fitted(name, rows):
    model = enmf.create(name)
    model.fit(pd.DataFrame(rows, columns=["user", "item", "time"][: len(rows[0])]), verbose=0)
    return model


def seasons(start, step):
    """Coats sold to 300 users in winter, and hats to 60 in summer."""
    rows = [(f"u{n}", "coat", n % 90) for n in range(300)] + [("u0", "scarf", 0)]
    rows += [(f"u{n}", "hat", 180 + n % 10) for n in range(250, 310)]
    return [(user, item, start + step * day) for user, item, day in rows]


@pytest.mark.parametrize(
    "rows",
    [
        seasons(1_704_067_200, DAY),
        seasons(1_704_067_200_001, 1000 * DAY),
        seasons(1, 1),
        [*seasons(1_704_067_200, DAY), ("u1", "scarf", 4_000_000_000)],
    ],
    ids=["seconds", "milliseconds", "day numbers", "a stray date"],
)
def test_unknown_users_get_what_is_popular_now(rows, tmp_path):
    assert fitted("trending", rows).recommend("u0", 1, exclude_seen=False)["item"][0] == "hat"
    for name, best in [("itemknn", "hat"), ("mostpopular", "coat")]:
        fitted(name, rows).save(tmp_path / "m.keras")
        ranker = enmf.Ranker.load(tmp_path / "m.keras")
        assert ranker.recommend("?", 1, on_unknown="popular")["item"][0] == best
        assert ranker.recommend_for({"guest": []}, 1)["item"][0] == best
    assert ranker.recommend("u0", 1, exclude_seen=False)["item"][0] == "coat"


def test_positions_that_start_anew_for_each_user_are_no_trend():
    rows = [(n, "coat", 0) for n in range(20)] + [(0, f"hat {n}", n) for n in range(1, 50)]
    assert fitted("trending", rows).recommend_for({"guest": []}, 1)["item"][0] == "coat"


def test_buy_again_orders_by_frequency_and_recency_and_then_by_trend(tmp_path):
    days = {"milk": [170, 175, 180], "jam": [181], "rice": [20]}
    own = [("ana", item, 1_704_067_200 + DAY * n) for item in days for n in days[item]]
    model = fitted("buy-again", seasons(1_704_067_200, DAY) + own)
    lists = model.recommend("ana", 4, exclude_seen=False)
    assert lists["item"].tolist() == ["milk", "jam", "rice", "hat"]
    history = pd.DataFrame(own, columns=["user", "item", "time"])
    assert_frame_equal(model.recommend_for(history, 4, exclude_seen=False), lists)
    assert model.recommend("ana", 1)["item"][0] == "hat"
    model.save(tmp_path / "m.keras")
    for load in (enmf.Ranker.load, enmf.load):
        assert_frame_equal(load(tmp_path / "m.keras").recommend("ana", 4, False), lists)
    model.export(tmp_path / "served")
    served = tf.saved_model.load(tmp_path / "served").signatures["predict"]
    scores = served(user=tf.constant(["ana"] * 4), item=tf.constant(lists["item"].tolist()))
    np.testing.assert_allclose(scores["score"], lists["score"], rtol=1e-6)
