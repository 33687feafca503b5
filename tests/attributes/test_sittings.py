"""The times of ratings, in `userreg-bayes`."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal

import enmf
from tests.attributes.catalogue import DAY, START
from tests.small import DIM


def fitted(mood):
    """Each user rates in four sittings, and is in another mood in each."""
    rng, (users, items) = np.random.default_rng(0), np.mgrid[:80, :40].reshape(2, -1)
    sittings = rng.integers(4, size=len(users))
    ratings = 5 + mood * rng.normal(size=(80, 4))[users, sittings] + rng.normal(0, 0.5, len(users))
    times = START + 30 * DAY * sittings + rng.integers(100, size=len(users))
    rows = pd.DataFrame({"user": users, "item": items, "rating": ratings, "time": times})
    test = rows.sample(300, random_state=0)
    model = enmf.create("userreg-bayes", dim=DIM, history_dim=DIM, epochs=20)
    model.fit(rows.drop(test.index), verbose=0)
    return model, test


def test_the_mood_of_a_sitting_is_used_in_every_way_of_asking(tmp_path):
    model, test = fitted(mood=1)
    timed, untimed = model.predict(test), model.predict(test.drop(columns="time"))
    errors = [np.sqrt(np.mean((one - test["rating"]) ** 2)) for one in (timed, untimed)]
    assert errors[0] < 0.7 * errors[1]
    assert_allclose(model.evaluate(test)[1], errors[0], rtol=1e-5)
    assert_allclose(model.predict_interval(test)["prediction"], timed)
    assert_allclose(model.predict(test.assign(time=START + 999 * DAY)), untimed)
    model.save(tmp_path / "model.keras")
    as_text = test.assign(time=pd.to_datetime(test["time"], unit="s").astype(str))
    assert_allclose(enmf.Ranker.load(tmp_path / "model.keras").predict(as_text), timed)


def test_times_that_tell_nothing_change_nothing():
    model, test = fitted(mood=0)
    assert_array_equal(model.predict(test), model.predict(test.drop(columns="time")))
