"""UserReg against a dense, literal form of its objective."""

import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from baselines.rating import BiasedMF, Biases
from data import catalogue, splits
from enmf import ops
from enmf.interactions import demo
from tests.rating import dense_objectives as dense
from tests.rating.dense_objectives import LOG, RATINGS, SEEN
from tests.small import DIM
from userreg import UserReg
from userreg.likes import Likes

PENALTIES = {"penalty": 3.0, "rating_penalty": 0.02, "bias_penalty": 2.0, "item_bias_penalty": 4.0}


def fitted(kind=UserReg, **options):
    model = kind(dim=DIM, **PENALTIES | options)
    model.fit(LOG, verbose=0)
    return model


def objective(model, p, q, *biases):
    total = dense.squared_error(dense.biased_predictions(p, q, *biases))
    total += dense.penalties(model, p, q, *biases)
    for user in np.flatnonzero(SEEN.any(1)):
        average = np.nanmean(RATINGS[user] if model.liked == "user_mean" else RATINGS)
        if len(liked := np.flatnonzero(RATINGS[user] > average)):
            centre = tf.reduce_mean(tf.gather(q, liked), 0)
            total += model.beta * tf.reduce_sum((p[user] - centre) ** 2)
    return total


def weights_of(model):
    return dense.variables(model.p, model.q, model.user_biases, model.item_biases)


@settings(max_examples=4)
@given(st.integers(0, 100), st.floats(0, 30), st.sampled_from(["user_mean", "global_mean"]))
def test_the_objective_and_its_gradients_are_the_literal_ones(seed, beta, liked):
    model, rng = fitted(beta=beta, liked=liked, epochs=0), np.random.default_rng(seed)
    model.set_weights([rng.normal(0, 0.3, weight.shape) for weight in model.weights])
    own = [table.values.value for table in (model.p, model.q, model.user_biases, model.item_biases)]
    value, gradients = dense.value_and_gradients(lambda *_: model.objective(), own)
    expected = dense.value_and_gradients(partial(objective, model), weights_of(model))
    assert value == pytest.approx(expected[0], rel=1e-5)
    for found, wanted in zip(gradients, expected[1], strict=True):
        assert_allclose(found, wanted, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize(("solver", "epochs"), [("least_squares", 250), ("gradient", 300)])
def test_the_gradient_vanishes_where_a_solver_ends(solver, epochs):
    start, model = (fitted(beta=2.0, solver=solver, epochs=n) for n in (0, epochs))
    assert dense.steepest(partial(objective, start), weights_of(start)) > 10
    assert dense.steepest(partial(objective, model), weights_of(model)) < 0.01
    assert np.abs(model.p()).max() > 0.1
    losses = np.array(model.history.history["loss"])
    assert losses[-1] == pytest.approx(float(objective(model, *weights_of(model))), rel=1e-4)
    if solver == "least_squares":
        assert np.diff(losses).max() < 1e-3


def test_without_the_pull_it_is_biased_mf():
    models = UserReg(dim=DIM, beta=0), BiasedMF(dim=DIM), UserReg(dim=DIM)
    for model in models:
        model.fit(demo(), verbose=0)
    without, plain, pulled = (model.predict(demo()) for model in models)
    assert_allclose(without, plain, atol=1e-4)
    assert np.abs(pulled - plain).max() > 0.01


@pytest.mark.parametrize("solver", ["least_squares", "gradient"])
def test_xla_takes_the_same_steps(solver):
    model = UserReg(dim=DIM, solver=solver, epochs=2, **PENALTIES)
    model.compile(jit_compile=True)
    model.fit(LOG, verbose=0)
    assert_allclose(model.predict(LOG), fitted(solver=solver, epochs=2).predict(LOG), atol=1e-3)


def test_a_newcomer_with_a_users_ratings_gets_that_users_list():
    model, frame = fitted(beta=2.0, epochs=60), LOG.to_frame()
    user = frame["user"].mode()[0]
    history = frame[frame["user"] == user].set_index("item")["rating"].to_dict()
    guest = model.recommend_for({"guest": history}, k=5)
    pd.testing.assert_frame_equal(guest.assign(user=user), model.recommend(user, k=5), atol=0.01)


@given(st.floats(-5, 5, width=32), st.integers(1, 40))
def test_someone_who_rates_everything_alike_likes_nothing(rating, count):
    cells = ops.Cells.from_pairs(np.zeros(count, int), np.arange(count), (1, count))
    assert not Likes(cells, np.full(count, rating, np.float32), None).likes_any[0]


@pytest.mark.parametrize("solver", ["least_squares", "gradient"])
def test_the_defaults_beat_biases_on_generated_data(solver):
    train, test = demo().split_random(0.1)
    model, biases = UserReg(solver=solver), Biases()
    for one in (model, biases):
        one.fit(train, verbose=0)
    assert model.evaluate(test)[1] < biases.evaluate(test)[1] - 0.04


def test_it_imports_nothing_from_the_other_packages():
    code = (
        "import sys; sys.modules.update(baselines=None, data=None, experiments=None);"
        "import userreg; assert 'tensorflow' not in sys.modules;"
        "userreg.UserReg, userreg.BayesianUserReg"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


@pytest.mark.parametrize(
    ("name", "share", "printed"), [("ml-100k", 0.1, 0.901), ("filmtrust", 0.2, 0.798)]
)
def test_the_defaults_reach_the_papers_rmse(data_dir, name, share, printed):
    log, errors = catalogue.load(name, data_dir), []
    for seed in range(5):
        split, model = splits.rating_split(log, share, seed), UserReg(seed=seed)
        model.fit(split.final_train, verbose=0)
        errors.append(model.evaluate(split.test, return_dict=True)["rmse"])
    assert np.mean(errors) <= printed + 0.005
