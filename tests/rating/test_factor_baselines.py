"""The least-squares baselines end where the gradients of their literal objectives vanish."""

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import enmf
from baselines.rating import PMF, BiasedMF, Biases, GlobalMean, SVDpp
from tests.rating import dense_objectives as dense
from tests.rating.dense_objectives import LOG, MEAN, SEEN, SPREAD
from tests.small import DIM

BOTH_KINDS = pytest.mark.parametrize("penalty", [{"penalty": 4.0}, {"rating_penalty": 0.3}])


def fitted(model):
    model.fit(LOG, verbose=0)
    return model


def check(model, predict, penalise, weights):
    def objective(*weights):
        return dense.squared_error(predict(*weights)) + penalise(*weights)

    assert dense.steepest(objective, weights) < 0.02
    losses = model.history.history["loss"]
    assert losses[-1] == pytest.approx(float(objective(*weights)), rel=1e-3)
    assert np.diff(losses).max() < 1e-5 * losses[-1]
    expected = np.clip(predict(*weights), 1, 5)[LOG.user_codes, LOG.item_codes]
    assert_allclose(model.predict(LOG), expected, atol=1e-4)


@BOTH_KINDS
def test_biased_mf(penalty):
    model = fitted(BiasedMF(dim=DIM, epochs=120, **penalty))
    assert model.penalty + model.rating_penalty == sum(penalty.values())
    weights = dense.variables(model.p, model.q, model.user_biases, model.item_biases)
    check(model, dense.biased_predictions, lambda *w: dense.penalties(model, *w), weights)


@BOTH_KINDS
def test_pmf(penalty):
    model = fitted(PMF(dim=DIM, epochs=120, **penalty))
    no_biases = [np.zeros(size) for size in LOG.shape]
    check(
        model,
        lambda p, q: SPREAD * p @ tf.transpose(q),
        lambda p, q: dense.penalties(model, p, q, *no_biases),
        dense.variables(model.p, model.q),
    )


@BOTH_KINDS
def test_svdpp(penalty):
    model = fitted(SVDpp(dim=DIM, implicit_penalty=5.0, epochs=120, **penalty))
    histories = tf.constant(SEEN / np.sqrt(np.maximum(SEEN.sum(1, keepdims=True), 1)))
    w, p, *others = dense.variables(model.w, model.p, model.q, model.user_biases, model.item_biases)
    assert np.abs(w).max() > 0.1
    check(
        model,
        lambda w, free, *rest: dense.biased_predictions(free + histories @ w, *rest),
        lambda w, *rest: dense.penalties(model, *rest) + 5 * tf.reduce_sum(w**2),
        [w, tf.Variable(p - histories @ w), *others],
    )


def test_biases():
    model = fitted(Biases(user_penalty=2.0, item_penalty=5.0, epochs=30))
    check(
        model,
        lambda users, items: MEAN + SPREAD * (users[:, None] + items),
        lambda users, items: 2 * tf.reduce_sum(users**2) + 5 * tf.reduce_sum(items**2),
        dense.variables(model.user_biases, model.item_biases),
    )


def test_the_global_mean_is_predicted_for_everyone():
    pairs = pd.concat([LOG.to_frame(), pd.DataFrame({"user": ["?"], "item": ["?"]})])
    assert_allclose(fitted(GlobalMean()).predict(pairs), MEAN, rtol=1e-6)


@pytest.mark.parametrize("kind", [PMF, BiasedMF, SVDpp])
def test_no_penalty_at_all_still_gives_finite_results(kind):
    model = fitted(kind(dim=DIM, penalty=0, epochs=3))
    assert np.isfinite(model.factor_arrays()[0]).all()


@pytest.mark.parametrize("name", ["biases", "pmf", "biasedmf", "svd++"])
def test_newcomers_are_solved_as_users_are(name):
    model = fitted(enmf.create(name, epochs=40, **({} if name == "biases" else {"dim": DIM})))
    frame = LOG.to_frame()
    lists = model.recommend_for(frame, k=3, items=frame["item"])
    assert_allclose(lists["score"], model.predict(lists), atol=0.02)


@pytest.mark.parametrize("name", ["globalmean", "biases", "pmf", "svd++"])
def test_xla_takes_the_same_steps(name):
    plain, compiled = enmf.create(name, epochs=2), enmf.create(name, epochs=2)
    compiled.compile(jit_compile=True)
    assert_allclose(fitted(compiled).predict(LOG), fitted(plain).predict(LOG), atol=2e-3)
