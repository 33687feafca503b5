"""What all rating models share: the scale, clipping, unknown IDs, and the gradient base."""

from dataclasses import replace

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import enmf
from enmf import ops
from enmf.core.layers import Table
from enmf.core.rating import GradientRatingModel
from enmf.core.rating.start import suited_penalty
from enmf.interactions import generate
from enmf.ranking.rating_scale import RatingScale, row_sums
from tests.small import DIM, small_log

MODELS = ["globalmean", "biases", "pmf", "biasedmf", "svd++", "userreg", "bayesianmf"]
LOG = small_log()
COLD_USER, COLD_ITEMS = LOG.users.decode(np.array([0]))[0], LOG.items.decode(np.arange(3))
TRAIN = LOG.take((LOG.user_codes != 0) & (LOG.item_codes >= 3))
FRAME = TRAIN.to_frame()
USER, ITEM = FRAME["user"][0], FRAME["item"][0]


def fitted(name, log=TRAIN, epochs=3, **settings):
    if name not in ("globalmean", "biases"):
        settings["dim"] = DIM
    model = enmf.create(name, **settings)
    model.fit(log, epochs=epochs, verbose=0)
    return model


def predicted(model, users, items):
    return model.predict(pd.DataFrame({"user": users, "item": items}))


@given(st.integers(0, 1000), st.floats(1e-3, 1e3), st.floats(-100, 100))
def test_standardised_ratings_do_not_depend_on_the_scale(seed, factor, shift):
    rng = np.random.default_rng(seed)
    cells = ops.Cells.from_pairs(rng.integers(0, 9, 50), rng.integers(0, 7, 50), (11, 8))
    stars = rng.integers(1, 6, len(cells)).astype(np.float32)
    plain, moved = RatingScale(cells, stars), RatingScale(cells, (stars + shift) * factor)
    assert_allclose(plain.standardised, (stars - stars.mean()) / stars.std(), atol=1e-5)
    assert_allclose(moved.standardised, plain.standardised, atol=1e-3)
    assert_allclose(plain.restore(plain.standardised), stars, atol=1e-5)
    assert plain.levels.tolist() == sorted(set(stars))
    assert_allclose(row_sums(cells, stars), cells.matrix(stars).sum(axis=1))


def test_the_shrinkage_is_the_ratio_of_the_variances():
    rng = np.random.default_rng(0)
    cells = ops.Cells.from_pairs(*rng.integers(0, 2000, (2, 40_000)), (2000, 2000))
    ratings = rng.normal(0, 0.5, 2000)[cells.rows] + rng.normal(0, 1, len(cells))
    users, items = RatingScale(cells, ratings.astype(np.float32)).shrinkage
    assert users == pytest.approx(1 / 0.5**2, rel=0.15)
    assert items > 50


def test_the_default_penalty_is_stronger_on_noise():
    log = generate(300, 100, 6000, side=False)
    cells, order = ops.Cells.group(log.user_codes, log.item_codes, log.shape)
    noise = np.random.default_rng(0).permutation(log.ratings)
    penalties = [suited_penalty(RatingScale(cells, r), 0) for r in (log.ratings[order], noise)]
    assert penalties[0] <= 5 < penalties[1]


@pytest.mark.parametrize("name", ["biasedmf", "svd++", "userreg", "biases", "bayesianmf"])
@pytest.mark.parametrize(("factor", "shift"), [(250, 0), (0.25, -0.25), (5, -15)])
def test_defaults_give_the_same_model_on_any_scale(name, factor, shift):
    moved = fitted(name, replace(TRAIN, ratings=TRAIN.ratings * factor + shift))
    assert_allclose((moved.predict(LOG) - shift) / factor, fitted(name).predict(LOG), atol=2e-3)


def test_predictions_are_clipped_but_lists_keep_their_order():
    model = fitted("biasedmf")
    before = model.recommend(USER, k=20, items=FRAME["item"])
    model.user_biases.assign(model.user_biases() + 50)
    after = model.recommend(USER, k=20, items=FRAME["item"])
    assert after["item"].tolist() == before["item"].tolist()
    assert set(after["score"]) == set(model.predict(FRAME)) == {5}
    model.user_biases.assign(model.user_biases() - 100)
    assert set(model.predict(FRAME)) == {1}


@pytest.mark.parametrize("name", ["biases", "pmf", "userreg"])
def test_unknown_and_unrated_ids_get_the_known_biases(name, caplog):
    model, biases = fitted(name, epochs=10), fitted("biases", epochs=10)
    mean, spread = FRAME["rating"].mean(), FRAME["rating"].std(ddof=0)
    of_user = mean + spread * biases.user_biases()[TRAIN.user_codes[0]]
    of_item = mean + spread * biases.item_biases()[TRAIN.item_codes[0]]
    users, items = [USER, USER, "?", COLD_USER, "?"], ["?", COLD_ITEMS[0], ITEM, ITEM, "?"]
    expected = [of_user, of_user, of_item, of_item, mean]
    assert_allclose(predicted(model, users, items), expected, atol=0.02)
    assert "3 of 5 pairs have an unknown user or item" in caplog.text


@pytest.mark.parametrize("name", MODELS)
def test_lists_agree_with_predictions_for_unrated_items_and_users(name):
    model = fitted(name)
    lists = model.recommend(USER, k=100)
    assert set(COLD_ITEMS) < set(lists["item"])
    assert lists["score"].is_monotonic_decreasing
    assert_allclose(lists["score"], model.predict(lists), atol=1e-4)
    popular = model.recommend("?", k=3, on_unknown="popular")
    assert_allclose(popular["score"], model.predict(popular), atol=1e-4)
    guests = model.recommend_for({"fan": {ITEM: 5}, "nobody": {}}, k=100)
    assert guests.groupby("user").size().to_dict() == {"fan": 39, "nobody": 40}
    assert guests["score"].between(1, 5).all()


def test_rmse_and_mae_cover_every_test_row():
    train, test = TRAIN.split_random(0.2)
    test = pd.concat([test.to_frame(), FRAME[:1].assign(user="?")])
    model = enmf.create("biasedmf", dim=DIM)
    history = model.fit(train, epochs=2, validation_data=test, verbose=0).history
    errors = model.predict(test) - test["rating"]
    expected = [np.mean(errors**2), np.sqrt(np.mean(errors**2)), np.abs(errors).mean()]
    assert model.evaluate(test) == pytest.approx(expected)
    assert [history[f"val_{n}"][-1] for n in ("loss", "rmse", "mae")] == pytest.approx(expected)


@pytest.mark.parametrize("name", [*MODELS, "userreg-bayes"])
def test_one_rating_or_equal_ratings_train(name):
    for frame in (FRAME[:1].assign(rating=0), FRAME[:30].assign(rating=0.1)):
        assert_allclose(fitted(name, frame).predict(frame), frame["rating"])


def test_a_log_without_ratings_is_refused():
    with pytest.raises(enmf.InputError, match="no rating column"):
        fitted("userreg", FRAME[["user", "item"]])


class ItemMeans(GradientRatingModel):
    def create_weights(self):
        self.means = Table(self.num_items, name="means")

    def batch_loss(self, batch):
        errors = batch.ratings - self.means(batch.items)
        return tf.reduce_sum(errors**2) + batch.share * tf.reduce_sum(self.means() ** 2)

    def score_pairs(self, users, items):
        return self.scale.restore(self.means(items))


class WholeItemMeans(ItemMeans):
    batch_size = None


@pytest.mark.parametrize("model", [ItemMeans(batch_size=100), WholeItemMeans()])
def test_an_epoch_of_batches_adds_up_to_the_objective(model):
    model.compile(keras.optimizers.SGD(0.0))
    model.fit(TRAIN, epochs=0, verbose=0)
    model.means.assign(np.ones(40))
    [loss] = model.fit(TRAIN, epochs=1, verbose=0).history["loss"]
    assert loss == pytest.approx(np.sum((model.scale.standardised - 1) ** 2) + 40, rel=1e-5)
