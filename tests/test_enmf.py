"""ENMF's efficient loss against Eq. 9, and its training against a literal Adagrad."""

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

import enmf
from data import catalogue
from enmf.interactions import generate
from enmf.original import OriginalENMF
from enmf.ranking.whole_data import negative_weights
from tests.forms import eager_kernel, every_form, xla
from tests.small import DIM

BATCHINGS = ["user", "item", "alternating"]


def random_log(rng, weighted):
    shape = rng.integers(2, 14, 2)
    c_plus = rng.uniform(0.5, 3, shape) if weighted else np.ones(shape)
    c_plus *= rng.random(shape) < 0.4
    c_plus[0, 0] = 1
    matrix = sparse.csr_array(c_plus)
    options = {"values": "weight", "weight_scale": "raw"} if weighted else {}
    return enmf.Interactions.from_sparse(matrix, **options), c_plus


def cell_weights(c_plus, mean, exponent):
    """Eq. 4 to 6."""
    shares = np.maximum((c_plus > 0).sum(axis=0), 1) ** exponent
    return np.where(c_plus > 0, c_plus, mean * len(shares) * shares / shares.sum())


def naive(p, q, h, observed, weights, batch):
    """Eq. 9 or Eq. 15 for one batch, and its gradients for p, q and h."""
    masks, inside = [np.ones_like(p), np.ones_like(q)], np.zeros_like(weights)
    masks[batch.side == "item"][batch.members] = batch.mask
    (inside if batch.side == "user" else inside.T)[batch.members] = 1
    p, q = p * masks[0], q * masks[1]
    errors = observed - np.einsum("f,uf,vf->uv", h, p, q)
    slopes = -2 * inside * weights * errors
    gradients = (
        masks[0] * h * (slopes @ q),
        masks[1] * h * (slopes.T @ p),
        np.sum(p * (slopes @ q), 0),
    )
    return np.sum(inside * weights * errors**2), gradients


@pytest.mark.parametrize("batching", BATCHINGS)
@pytest.mark.parametrize(
    ("form", "exponent", "weighted"),
    [
        *((eager_kernel, *case) for case in [(0, False), (0.5, False), (0, True), (1, True)]),
        *((xla, *case) for case in [(0, False), (1, True)]),  # Each batch is compiled anew.
    ],
)
@settings(max_examples=2)
@given(seed=st.integers(0, 2**31))
def test_the_efficient_loss_and_gradients_equal_the_naive(form, batching, exponent, weighted, seed):
    rng = np.random.default_rng(seed)
    log, c_plus = random_log(rng, weighted)
    options = {"negative_weight": 0.3, "popularity_exponent": exponent, "dropout": 0.25}
    model = enmf.ENMF(dim=DIM, batching=batching, **options)
    model.fit(log, epochs=0, batch_size=7, verbose=0)
    model.set_weights([rng.normal(0, 0.7, w.shape) for w in model.weights])
    for batch in model.batches().source:

        def run(batch=batch):
            with tf.GradientTape() as tape:
                loss = model.batch_loss(batch)
            return loss, [tf.convert_to_tensor(g) for g in tape.gradient(loss, model.weights)]

        loss, gradients = form(run)()
        weights = cell_weights(c_plus, 0.3, exponent)
        expected, slopes = naive(*model.get_weights(), c_plus > 0, weights, batch)
        assert_allclose(loss, expected, rtol=1e-4)
        for gradient, slope in zip(gradients, slopes, strict=True):
            assert_allclose(gradient, slope, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("kind", [enmf.ENMF, OriginalENMF])
@pytest.mark.parametrize("jit_compile", [False, True])
def test_fit_is_the_authors_adagrad_on_the_naive_loss(kind, jit_compile):
    rng = np.random.default_rng(0)
    log, c_plus = random_log(rng, weighted=True)
    options = {"negative_weight": 0.3, "popularity_exponent": 0.5, "dropout": 0.25}
    model = kind(dim=DIM, batching="alternating", batch_size=7, **options)
    model.compile(jit_compile=jit_compile)
    model.fit(log, epochs=0, verbose=0)
    values = [rng.normal(0, 0.7, w.shape) for w in model.weights]
    model.set_weights(values)
    used, load = [], model.batch_of
    vars(model)["batch_of"] = lambda *args, key: used.append(load(*args, key)) or used[-1]
    history = model.fit(log, epochs=2, verbose=0)

    squares = {side: [np.full(v.shape, 1e-8) for v in values] for side in ("user", "item")}
    losses = []
    for batch in used:
        loss, slopes = naive(*values, c_plus > 0, cell_weights(c_plus, 0.3, 0.5), batch)
        losses.append(loss)
        for value, square, slope in zip(values, squares[batch.side], slopes, strict=True):
            square += slope**2
            value -= 0.05 * slope / np.sqrt(square)
    for weight, value in zip(model.get_weights(), values, strict=True):
        assert_allclose(weight, value, atol=1e-4)
    assert_allclose(history.history["loss"], np.reshape(losses, (2, -1)).sum(1) / 2, rtol=1e-4)

    first, second = (
        [code for batch in epoch if batch.side == "user" for code in batch.members]
        for epoch in (used[: len(used) // 2], used[len(used) // 2 :])
    )
    assert first != second
    assert sorted(first) == sorted(second) == list(range(len(c_plus)))


@pytest.mark.parametrize("batching", BATCHINGS)
def test_under_xla_there_is_no_host_call_and_only_a_few_shapes(batching):
    model = enmf.ENMF(dim=DIM, batching=batching)
    model.fit(generate(600, 300, 15_000, side=False), epochs=0, batch_size=64, verbose=0)
    batches = [batch for _ in range(40) for batch in model.batches().source]
    shapes = {(batch.side, *map(np.shape, tf.nest.flatten(batch[1:]))) for batch in batches}
    assert len(shapes) <= 12 < len({(batch.positives.columns >= 0).sum() for batch in batches}) / 5

    def operations(jit_compile):
        step = tf.function(
            lambda: model.train_step(batches[-1]), jit_compile=jit_compile, autograph=False
        )
        return {operation.type for operation in step.get_concrete_function().graph.get_operations()}

    assert any("PyFunc" in name for name in operations(False))
    assert not any("PyFunc" in name for name in operations(True))


@every_form
def test_gram_loss_trains_a_users_own_towers(form):
    rng = np.random.default_rng(0)
    observed, features = rng.random((9, 7)) < 0.3, rng.normal(size=(9, 5)).astype(np.float32)
    tower, items = (tf.Variable(rng.normal(size=(n, DIM)), dtype=tf.float32) for n in (5, 7))
    c_minus = rng.random(7).astype(np.float32)

    def both():
        with tf.GradientTape(persistent=True) as tape:
            users = tf.tanh(features @ tower)
            fast = 3 * enmf.gram_loss(users, items, *np.nonzero(observed), negative_weight=c_minus)
            errors = observed.astype(np.float32) - tf.matmul(users, items, transpose_b=True)
            slow = 3 * tf.reduce_sum(np.where(observed, np.float32(1), c_minus) * errors**2)
        return [[loss, *tape.gradient(loss, [tower, items])] for loss in (fast, slow)]

    for fast, slow in zip(*form(both)(), strict=True):
        assert_allclose(fast, slow, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(("users", "items"), [([2], [0]), ([0], [2]), ([-1], [0]), ([0, 1], [0])])
def test_gram_loss_refuses_pairs_outside_its_tables(users, items):
    with pytest.raises(enmf.InputError):
        enmf.gram_loss(tf.ones([2, DIM]), tf.ones([2, DIM]), users, items, negative_weight=0.1)


def test_an_exponent_of_zero_is_the_uniform_weight():
    assert_allclose(negative_weights(np.array([0, 1, 50]), 0.2, 0), 0.2)
    assert_allclose(negative_weights(np.array([0, 1, 16]), 0.2, 0.5), [0.1, 0.1, 0.4])


@pytest.mark.parametrize(
    ("name", "epochs", "low", "high"),
    [("mostpopular", 1, 0.2097, 0.2102), ("enmf-u", 300, 0.450, 1), ("enmf-a", 50, 0.450, 1)],
)
def test_the_papers_hit_rate_on_ml_1m(data_dir, name, epochs, low, high):
    """MostPopular's range is what the order of equally popular items leaves open."""
    train, test = catalogue.load("ml-1m", data_dir).split_last(by="row")
    paper = {"negative_weight": 0.5, "dropout": 0.3, "popularity_exponent": 0}
    rates = []
    for seed in range(5):  # One run varies by 0.002.
        model = enmf.create(name, seed=seed, **({} if name == "mostpopular" else paper))
        model.fit(train, epochs=epochs, batch_size=512, verbose=0)
        rates.append(model.evaluate(test, metrics=["hr@100"], return_dict=True)["hr@100"])
    assert low <= np.mean(rates) <= high
