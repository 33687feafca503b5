"""AutoSVD, AutoSVD++, GRALS and mSDA-CF against their objectives, written out in NumPy."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import enmf
from baselines.rating import GRALS, MSDACF, AutoSVD, AutoSVDpp, SVDpp
from baselines.rating.graphs import attribute_graph
from baselines.rating.neural.contractive import contractive_codes, contractive_loss
from baselines.rating.neural.msda_cf import Denoiser
from enmf.interactions import Side
from tests.rating.literal import (
    LOG,
    MEAN,
    OBSERVED,
    SPREAD,
    STARS,
    check_scores,
    reader,
    sigmoid,
)
from tests.small import DIM

PENALTIES = {"penalty": 1.0, "rating_penalty": 0.1, "bias_penalty": 2.0, "item_bias_penalty": 3.0}


def predictions(model, w):
    product = w(model.p) @ w(model.q).T
    if not model.biased:
        return SPREAD * product
    return MEAN + SPREAD * (product + w(model.user_biases)[:, None] + w(model.item_biases))


def factor_objective(model, w, user_centres=0, item_centres=0):
    total = np.sum(((STARS - predictions(model, w)) / SPREAD)[OBSERVED] ** 2)
    for free, biases, counts, on_bias in (
        (w(model.p) - user_centres, w(model.user_biases), OBSERVED.sum(1), 2.0),
        (w(model.q) - item_centres, w(model.item_biases), OBSERVED.sum(0), 3.0),
    ):
        total += (1 + 0.1 * counts) @ np.sum(free**2, 1) + (on_bias + 0.1 * counts) @ biases**2
    return total


def check_minimum(model, objective):
    """Training lowers the literal objective, reports it, and ends where it is flat."""
    losses = model.fit(LOG, epochs=100, verbose=0).history["loss"]
    w, rng = reader(model), np.random.default_rng(0)
    assert np.all(np.diff(losses) < 1e-4 * losses[0])
    assert losses[-1] == pytest.approx(objective(w), rel=1e-3)
    for weight in model.weights:
        direction = rng.standard_normal(weight.shape)
        up, down = (objective(reader(model, [(weight, h * direction)])) for h in (1e-5, -1e-5))
        assert abs(up - down) / 2e-5 < 0.1, weight.path
    expected = predictions(model, w)
    check_scores(model, lambda u, i: expected[u, i])


def test_the_contractive_penalty_is_the_squared_jacobian():
    rng = np.random.default_rng(0)
    x, w, b, c = rng.random((6, 5)), *(rng.normal(size=shape) for shape in ((5, 3), 3, 5))

    def encode(rows):
        return sigmoid(rows @ w + b)

    jacobian = [(encode(x + step) - encode(x - step)) / 2e-6 for step in 1e-6 * np.eye(5)]
    expected = np.sum((x - sigmoid(encode(x) @ w.T + c)) ** 2) + 0.7 * np.sum(np.square(jacobian))
    flat = tf.constant(np.concatenate([w.ravel(), b, c]), tf.float32)
    found = contractive_loss(flat, tf.constant(x, tf.float32), 0.7)
    assert float(found) == pytest.approx(expected / 6, rel=1e-5)


def test_codes_tell_attributes_apart():
    features = np.eye(4, dtype=np.float32)[[0, 1, 2, 3, 0]]
    codes = contractive_codes(features, DIM, 0.1, np.random.default_rng(0))
    assert_allclose(codes[0], codes[4], atol=1e-6)
    assert min(np.abs(a - b).max() for a, b in itertools.combinations(codes[:4], 2)) > 0.5


def codes_of(model):
    features, rng = LOG.item_features().toarray(), np.random.default_rng(model.seed)
    return contractive_codes(features, DIM, 0.1, rng)


def test_autosvd():
    model = AutoSVD(dim=DIM, beta=0.6, **PENALTIES)
    centres = 0.6 * codes_of(model)
    check_minimum(model, lambda w: factor_objective(model, w, item_centres=centres))


def test_autosvdpp():
    model = AutoSVDpp(dim=DIM, beta=0.6, implicit_penalty=4.0, **PENALTIES)
    centres = 0.6 * codes_of(model)
    histories = OBSERVED / np.sqrt(np.maximum(OBSERVED.sum(1, keepdims=True), 1))

    def objective(w):
        implicit = w(model.w)
        return factor_objective(model, w, histories @ implicit, centres) + 4 * np.sum(implicit**2)

    check_minimum(model, objective)


def test_autosvdpp_without_codes_is_svdpp():
    models = AutoSVDpp(dim=DIM, beta=0, **PENALTIES), SVDpp(dim=DIM, **PENALTIES)
    losses = [model.fit(LOG, epochs=3, verbose=0).history["loss"] for model in models]
    assert_allclose(*losses, rtol=1e-4)


@pytest.mark.parametrize("biased", [False, True])
def test_grals(biased):
    model = GRALS(dim=DIM, biased=biased, neighbours=2, graph_penalty=0.3, **PENALTIES)
    graphs = [attribute_graph(x, 2).toarray() for x in (LOG.user_features(), LOG.item_features())]

    def objective(w):
        sides = (model.p, model.user_biases), (model.q, model.item_biases)
        total = factor_objective(model, w)
        for graph, side in zip(graphs, sides, strict=True):
            x = np.column_stack([w(table) for table in side])
            edges = np.argwhere(np.triu(graph))
            total += 0.3 * sum(np.sum((x[a] - x[b]) ** 2) for a, b in edges)
        return total

    check_minimum(model, objective)


def corrupted(x, corruption):
    """Every way to zero some columns, with its probability. Rows add up, so they can share it."""
    for kept in itertools.product([0, 1], repeat=x.shape[1]):
        yield np.prod(np.where(kept, 1 - corruption, corruption)), x * kept


def test_the_denoisers_closed_forms_are_least_squares_over_every_corruption():
    rng = np.random.default_rng(0)
    x, p = rng.random((9, 4)), rng.normal(size=(9, 2))
    inputs, targets = [np.hstack([np.zeros((2, 4)), 0.5**0.5 * np.eye(2)])], [np.zeros((2, 4))]
    for chance, noisy in corrupted(x, 0.3):  # The unknown is W on top of B.
        inputs += [chance**0.5 * np.hstack([noisy, 0 * p]), (chance / 2) ** 0.5 * np.c_[noisy, -p]]
        targets += [chance**0.5 * x, 0 * x]
    best, residuals, *_ = np.linalg.lstsq(np.vstack(inputs), np.vstack(targets))
    denoiser = Denoiser(x, 0.3)
    tie = denoiser.tie(tf.constant(p), 0.5)
    assert_allclose(tie.denoised, 0.7 * x @ best[:4], atol=2e-3)
    assert_allclose(tie.projection, best[4:], atol=2e-3)
    assert float(tie.loss) == pytest.approx(residuals.sum(), rel=2e-3)

    plain = np.linalg.lstsq(np.vstack(inputs[1::2])[:, :4], np.vstack(targets[1::2]))[0]
    assert_allclose(denoiser.next_layer(), np.tanh(x @ plain), atol=2e-3)


@pytest.mark.parametrize("biased", [False, True])
def test_msda_cf(biased):
    settings = {"attribute_weight": 2.0, "tie": 0.5, "plain_layers": 0}
    model = MSDACF(dim=DIM, biased=biased, **settings, **PENALTIES)

    def attribute_term(x, p):
        """The least value over W and B, by the alternating updates of the paper."""
        gram, b = x.T @ x, np.zeros((DIM, x.shape[1]))
        moment = np.where(np.eye(len(gram)), 0.7, 0.49) * gram + 1e-3 * np.eye(len(gram))
        for _ in range(30):
            w = np.linalg.solve(1.5 * moment, 0.7 * x.T @ (x + 0.5 * p @ b))
            b = np.linalg.solve(p.T @ p + np.eye(DIM), 0.7 * p.T @ x @ w)

        def expected_error(target):
            return np.sum(target * (target - 2 * 0.7 * x @ w)) + np.trace(w.T @ moment @ w)

        return expected_error(x) + 0.5 * (expected_error(p @ b) + np.sum(b**2))

    users, items = (x.toarray().astype(float) for x in (LOG.user_features(), LOG.item_features()))

    def objective(w):
        terms = attribute_term(users, w(model.p)) + attribute_term(items, w(model.q))
        return factor_objective(model, w) + 2 * terms

    check_minimum(model, objective)


@pytest.mark.parametrize("name", ["grals", "msda-cf", "srgcnn"])
def test_user_attributes_are_used_but_not_needed(name):
    items_only = replace(LOG, side=Side(item_attributes=LOG.side.item_attributes))
    predicted = []
    for log in (LOG, items_only):
        model = enmf.create(name, dim=DIM)
        model.compile(run_eagerly=True)
        model.fit(log, epochs=2, verbose=0)
        predicted.append(model.predict(LOG))
    assert np.isfinite(predicted).all()
    assert not np.array_equal(*predicted)


@pytest.mark.parametrize("name", ["autosvd", "autosvd++", "grals", "msda-cf"])
def test_a_newcomer_gets_recommendations(name):
    model = enmf.create(name, dim=DIM)
    model.fit(LOG, epochs=2, verbose=0)
    guests = pd.DataFrame({"user": ["fan", "critic"], "item": LOG.items.ids[0], "rating": [5, 1]})
    scores = model.recommend_for(guests, k=100).groupby("user")["score"].mean()
    assert scores["fan"] > scores["critic"]
