"""What the neural and graph rating models share, and what all twelve promise."""

from dataclasses import replace

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import enmf
from baselines.rating import GCMC
from baselines.rating.neural.levels import Levels
from enmf.core.optimizers import Adam
from enmf.ops import Cells
from enmf.ops.edges import edge_scores, edge_sums
from enmf.ranking.rating_scale import RatingScale
from tests.forms import every_form
from tests.rating.literal import LOG
from tests.small import DIM

NETWORKS = ["nnmf", "nfm", "graphrec", "i-autorec", "cf-nade", "gc-mc", "srgcnn", "igmc"]
MODELS = [*NETWORKS, "autosvd", "autosvd++", "grals", "msda-cf"]


@every_form
@settings(max_examples=4)
@given(width=st.sampled_from([3, 16, 37]), count=st.integers(1, 40), seed=st.integers(0, 99))
def test_products_along_edges_and_their_gradients(form, width, count, seed):
    rng = np.random.default_rng(seed)
    rows, columns = (rng.integers(-1, size + 1, count, np.int32) for size in (5, 7))
    left, right = (rng.standard_normal((size, width), np.float32) for size in (5, 7))
    weights = rng.integers(3, size=count).astype(np.float32)
    starts, ends = rows == np.arange(5)[:, None], columns == np.arange(7)[:, None]
    matrix = (starts * weights) @ ends.T

    def compute(left, right):
        with tf.GradientTape(persistent=True) as tape:
            tape.watch([left, right])
            sums = edge_sums(rows, columns, weights, right, 5)
            scores = edge_scores(rows, columns, left, right)
            by_sums, by_scores = tf.reduce_sum(sums * left), tf.reduce_sum(scores * weights)
        gradients = [tape.gradient(by_sums, right), *tape.gradient(by_scores, [left, right])]
        return sums, scores, *map(tf.convert_to_tensor, gradients)

    scores = np.sum((starts.T @ left) * (ends.T @ right), 1)
    expected = matrix @ right, scores, matrix.T @ left, matrix @ right, matrix.T @ left
    found = form(compute)(tf.constant(left), tf.constant(right))
    for one, wanted in zip(found, expected, strict=True):
        assert_allclose(one, wanted, atol=1e-4)


def test_adam_is_keras_adam():
    results = []
    for optimizer in (Adam(0.1), keras.optimizers.Adam(0.1)):
        weight = keras.Variable(np.arange(4, dtype=np.float32))
        for _ in range(5):
            optimizer.apply([tf.sin(weight.value)], [weight])
        results.append(weight.numpy())
    assert_allclose(*results, atol=1e-5)


@given(st.lists(st.floats(-100, 100, width=32), min_size=1, max_size=40), st.integers(2, 6))
def test_levels_keep_the_order_and_stand_for_their_means(ratings, count):
    ratings = np.round(np.float32(ratings), 1)
    everyone = np.arange(len(ratings))
    scale = RatingScale(Cells.from_pairs(0 * everyone, everyone, (1, len(ratings))), ratings)
    levels = Levels(scale, count)
    assert len(levels.values) == count
    assert np.all(np.diff(levels.codes[np.argsort(ratings)]) >= 0)
    assert set(levels.codes) == set(range(min(count, len(set(ratings)))))
    for code in set(levels.codes):
        mean = ratings[levels.codes == code].mean()
        assert scale.restore(levels.values[code]) == pytest.approx(mean, abs=1e-3)


def test_predictions_come_from_a_moving_average():
    model = GCMC(dim=DIM, hidden=10, averaging=0.28)
    model.fit(LOG, epochs=0, verbose=0)
    trail = [model.network.mix.values.numpy()]
    remember = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda *_: trail.append(model.network.mix.values.numpy())
    )
    model.fit(LOG, epochs=4, callbacks=[remember], verbose=0)
    average = trail[0]
    for decay, weights in zip([2 / 11, 3 / 12, 0.28, 0.28], trail[1:], strict=True):
        average = decay * average + (1 - decay) * weights
    assert_allclose(model.average.mix.values.numpy(), average, atol=1e-6)


def predictions(name, log, **options):
    model = enmf.create(name, dim=DIM)
    if "batch_size" in model.declared:
        model.batch_size = 100
    model.compile(**options)
    model.fit(log, epochs=2, verbose=0)
    return model.predict(log)


@pytest.mark.parametrize("name", MODELS)
def test_continuous_ratings_on_any_scale_give_the_same_model_under_xla(name):
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, len(LOG)).astype(np.float32)
    stars = replace(LOG, ratings=LOG.ratings + noise)
    percent = replace(LOG, ratings=stars.ratings * 25 - 200)
    expected = predictions(name, stars, run_eagerly=True)
    assert expected.std() > 0
    assert_allclose((predictions(name, percent, jit_compile=True) + 200) / 25, expected, atol=0.02)


@pytest.mark.parametrize("name", MODELS)
def test_one_rating_is_enough(name):
    single = LOG.take([0])
    assert_allclose(predictions(name, single, run_eagerly=True), single.ratings)
