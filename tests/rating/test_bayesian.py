"""The sampler's draws against their laws, and what the Bayesian models promise."""

from dataclasses import replace

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import enmf
from baselines.rating import BayesianMF, Biases
from data import catalogue, splits
from enmf import ops
from enmf.core.rating.gibbs import draw_rows
from enmf.core.rating.priors import Features, Prior
from enmf.interactions import Side, demo
from enmf.ops.low_rank import power_iteration, truncate
from tests.rating import dense_objectives as dense
from tests.rating.dense_objectives import LOG, SEEN
from tests.small import DIM, small_log
from userreg import BayesianUserReg

TRAIN, TEST = demo().split_random(0.15)


def fitted(log=LOG, epochs=3, fit=None, **settings):
    model = BayesianUserReg(dim=DIM, history_dim=DIM, **settings)
    model.fit(log, epochs=epochs, verbose=0, **fit or {})
    return model


@pytest.fixture(scope="module")
def model():
    return fitted(TRAIN, 50)


def coverage(model, test, level):
    frame = test.to_frame()
    intervals = model.predict_interval(frame, level)
    return frame["rating"].between(intervals["lower"], intervals["upper"]).mean()


def test_a_row_is_drawn_from_its_conditional_gaussian():
    rng, width, tau = np.random.default_rng(0), DIM + 1, 1.7
    cells, order = ops.Cells.group(LOG.user_codes, LOG.item_codes, LOG.shape)
    items, means, normals, root = (
        rng.normal(0, 0.5, (rows, width)).astype(np.float32) for rows in (40, 60, 60, width)
    )
    precision = root @ root.T + np.eye(width, dtype=np.float32)
    prior = Prior(tf.constant(means), tf.constant(precision))
    rows, error = draw_rows(cells, LOG.ratings[order], items, tau, prior, normals)

    design, total = np.column_stack([items[:, :-1], np.ones(40)]), 0
    for user, rated in enumerate(SEEN > 0):
        x, y = design[rated], dense.RATINGS[user, rated] - items[rated, -1]
        matrix = precision + tau * x.T @ x
        mean = np.linalg.solve(matrix, precision @ means[user] + tau * x.T @ y)
        expected = mean + np.linalg.solve(np.linalg.cholesky(matrix).T, normals[user])
        assert_allclose(rows[user], expected, atol=1e-3)
        total += np.sum((y - x @ expected) ** 2)
    assert float(error) == pytest.approx(total, rel=1e-3)


def test_the_prior_is_drawn_around_the_truth_with_the_right_spread():
    rng, count = np.random.default_rng(0), 400
    z, weights = np.column_stack([np.ones(count), rng.normal(size=count)]), [[1, 0], [0.5, -2]]
    rows = z @ weights + rng.multivariate_normal([0, 0], [[1, 0.6], [0.6, 0.8]], count)
    fit = np.linalg.lstsq(z, rows)[0]
    covariance = np.cov((rows - z @ fit).T)
    # One more row, which has no ratings and so must not count.
    ridges = enmf.Table(3, name="ridges", initializer="ones")
    features = Features(np.vstack([z, [0, 1]]), np.arange(count + 1) < count, ridges)
    table = tf.constant(np.vstack([rows, [99, 99]]), tf.float32)
    draw = tf.function(lambda noise: features.draw_prior(table, noise), autograph=False)
    priors = [draw(tf.nest.map_structure(tf.constant, features.noise(2, rng))) for _ in range(600)]

    slopes, precisions = np.array([p.means[-1] for p in priors]), [p.precision for p in priors]
    assert_allclose(slopes.mean(0), fit[1], atol=0.01)
    assert_allclose(np.cov(slopes.T), covariance * np.linalg.inv(z.T @ z)[1, 1], rtol=0.2)
    precision = np.linalg.inv(covariance)
    assert_allclose(np.mean(precisions, 0), precision, rtol=0.03)
    wishart = (precision**2 + np.outer(*[np.diag(precision)] * 2)) / count
    assert_allclose(np.var(precisions, 0), wishart, rtol=0.25)


@given(st.integers(0, 1000), st.integers(1, 7))
def test_a_truncated_product_is_the_best_of_its_rank(seed, rank):
    rng = np.random.default_rng(seed)
    left, right = (rng.normal(size=(rows, 7)).astype(np.float32) for rows in (12, 9))
    right[:, 0] = 0
    weights = [rng.uniform(1, 9, rows).astype(np.float32) for rows in (12, 9)]
    p, q = map(np.asarray, truncate(left, right, rank, *weights))
    scales = np.sqrt(np.outer(*weights))
    dropped = np.linalg.svd(scales * (left @ right.T), compute_uv=False)[rank:]
    error = np.linalg.norm(scales * (left @ right.T - p @ q.T))
    assert error == pytest.approx(np.linalg.norm(dropped), abs=0.02)


def test_power_iteration_finds_the_leading_vectors():
    rng = np.random.default_rng(0)
    matrix = (rng.normal(size=(30, 2)) @ rng.normal(size=(2, 20))).astype(np.float32)
    cells = ops.Cells.from_pairs(*np.nonzero(matrix), matrix.shape)
    noisy = matrix + rng.normal(0, 0.1, matrix.shape).astype(np.float32)
    start = rng.standard_normal((20, 12), np.float32)
    rows, columns = (rng.uniform(0.5, 2, count) for count in matrix.shape)
    values = noisy.ravel(), noisy.T.ravel()
    found = power_iteration(cells, (rows, columns), start, 5, values=values, ordered=True)
    cosines = np.linalg.svd(rows[:, None] * noisy * columns)[2][:2] @ found.numpy()[:, :2]
    assert_allclose(np.abs(cosines), np.eye(2), atol=0.01)


def test_the_prediction_is_the_mean_of_the_sweeps_after_the_burn_in():
    model, sweeps = BayesianMF(dim=DIM, burn_in=2, rank=40, draws=3), []

    def record(*_):
        users, items = model.users().numpy(), model.items().numpy()
        tables = users[:, :-1], items[:, :-1], users[:, -1], items[:, -1]
        sweeps.append(dense.biased_predictions(*map(tf.constant, tables)))

    watcher = keras.callbacks.LambdaCallback(on_epoch_end=record)
    for epochs in (4, 3):
        model.fit(LOG, epochs=epochs, callbacks=[watcher], verbose=0)
    assert_allclose(model.score_rows(np.arange(60)), np.mean(sweeps[2:], 0), atol=2e-3)
    loss = dense.squared_error(np.asarray(sweeps[-1], float))
    assert model.history.history["loss"][-1] == pytest.approx(float(loss), rel=1e-3)

    cells = LOG.user_codes, LOG.item_codes
    mean, last = np.mean(sweeps[2:], 0)[cells], np.array(sweeps[-3:])[:, *cells]
    variance = np.mean((last - mean) ** 2, 0) + dense.SPREAD**2 * model.posterior.noise_variance()
    upper = np.clip(mean + 0.6745 * np.sqrt(variance), 1, 5)
    assert_allclose(model.predict_interval(LOG, 0.5)["upper"], upper, atol=5e-3)


def test_a_loaded_chain_goes_on_exactly(tmp_path):
    fitted(epochs=2).save(tmp_path / "m.keras")
    loaded = enmf.load(tmp_path / "m.keras")
    loaded.fit(LOG, epochs=1, verbose=0)
    assert_array_equal(loaded.predict(LOG), fitted(epochs=3).predict(LOG))


def test_sweeps_on_other_ratings_leave_the_mean():
    model = fitted(burn_in=0)
    model.fit(small_log(), epochs=1, verbose=0)
    assert model.posterior.sweeps()[0] == 1


def test_nothing_about_the_test_pairs_reaches_training():
    train, test = small_log().split_random(0.3)
    watched = fitted(train, fit={"validation_data": test})
    # The same training rows, cut from a log whose other pairs and ratings are all different.
    unseen = np.argwhere(~ops.Cells.from_pairs(*codes(small_log()), train.shape).matrix().toarray())
    users, items = unseen[:: len(unseen) // 100].T
    others = {"user": train.users.decode(users), "item": train.items.decode(items)}
    whole = train.concat(pd.DataFrame(others).assign(rating=9, time=0))
    blind = fitted(whole.take(whole.ratings < 9))
    assert_array_equal(blind.predict(test), watched.predict(test))
    # Who rated what does matter, so that the check above could fail.
    assert not np.allclose(*(features_of(log) for log in (train, small_log())), atol=0.1)


def codes(log):
    return log.user_codes, log.item_codes


def features_of(log):
    model, found = BayesianUserReg(dim=DIM, history_dim=DIM), []
    look = keras.callbacks.LambdaCallback(on_train_begin=lambda _: found.extend(model.features()))
    model.fit(log, epochs=0, callbacks=[look], verbose=0)
    return found[0]


def test_attributes_are_used_if_there_are_any_and_they_are_wanted():
    bare, other = replace(LOG, side=Side()), replace(LOG, side=small_log(1).side)
    assert_array_equal(fitted(attributes=False).predict(LOG), fitted(bare).predict(LOG))
    assert not np.allclose(fitted(other).predict(LOG), fitted().predict(LOG))
    many = [f"a{n // 2}|b{n % 30}|c{n % 29}" for n in range(60)]
    tags = pd.DataFrame({"user": LOG.users.ids, "tags": many})
    assert bare.with_side(tags).user_features().shape[1] > 64
    assert np.isfinite(fitted(bare.with_side(tags)).predict(LOG)).all()


def test_it_beats_biases_and_its_intervals_cover_their_level(model):
    biases = Biases()
    biases.fit(TRAIN, verbose=0)
    assert model.evaluate(TEST)[1] < biases.evaluate(TEST)[1] - 0.06
    assert coverage(model, TEST, 0.9) == pytest.approx(0.9, abs=0.03)
    assert coverage(model, TEST, 0.5) == pytest.approx(0.5, abs=0.05)


def test_intervals_survive_saving_and_take_unknown_ids(model, tmp_path):
    pairs = TEST.to_frame()[5:8].assign(user=[TRAIN.users.ids[0], "?", "?"])
    model.save(tmp_path / "m.keras")
    intervals = enmf.load(tmp_path / "m.keras").predict_interval(pairs)
    pd.testing.assert_frame_equal(intervals, model.predict_interval(pairs))
    assert intervals.index.equals(pairs.index)
    assert_allclose(intervals["prediction"], model.predict(pairs))
    assert (intervals["lower"] < intervals["upper"]).all()
    with pytest.raises(enmf.InputError, match="level must be"):
        model.predict_interval(pairs, 90)


def test_newcomers_ratings_predict_their_others(model):
    lists = model.recommend_for(TRAIN, k=1000).merge(TEST.to_frame())
    rmse = np.sqrt(np.mean((lists["score"] - lists["rating"]) ** 2))
    assert rmse < model.evaluate(TEST)[1] + 0.04


def test_xla_takes_the_same_sweeps():
    plain, compiled = (BayesianMF(dim=DIM, burn_in=0, epochs=2) for _ in range(2))
    compiled.compile(jit_compile=True)
    for one in (plain, compiled):
        one.fit(LOG, verbose=0)
    assert_allclose(compiled.predict(LOG), plain.predict(LOG), atol=5e-3)


@pytest.mark.parametrize(
    ("name", "share", "best_printed"), [("ml-100k", 0.1, 0.898), ("filmtrust", 0.2, 0.789)]
)
def test_it_beats_every_printed_row(data_dir, name, share, best_printed):
    log, errors = catalogue.load(name, data_dir), []
    for seed in range(3):
        split = splits.rating_split(log, share, seed)
        model = BayesianUserReg(attributes=False, epochs=80, seed=seed)
        model.fit(split.final_train, verbose=0)
        errors.append(model.evaluate(split.test, return_dict=True)["rmse"])
        assert 0.87 <= coverage(model, split.test, 0.9) <= 0.93
    assert np.mean(errors) < best_printed
