"""NNMF, NFM, GraphRec, AutoRec and CF-NADE against their formulas, written out in NumPy."""

import numpy as np
import pytest

from baselines.rating import CFNADE, NFM, NNMF, AutoRec, GraphRec
from tests.rating.literal import (
    MEAN,
    OBSERVED,
    SPREAD,
    STANDARD,
    STARS,
    check_loss_and_gradients,
    check_scores,
    first_batch,
    reader,
    scrambled,
    sigmoid,
    softmax,
)
from tests.small import DIM


def test_nnmf():
    model = scrambled(NNMF(dim=DIM, own_dim=3, hidden=5, penalty=2.0, batch_size=20))
    batch = first_batch(model)

    def output(w, u, i):
        x = np.concatenate([w(model.a)[u], w(model.c)[i], w(model.p)[u] * w(model.q)[i]])
        for layer in model.network:
            x = sigmoid(x @ w(layer.kernel) + w(layer.bias))
        return (x @ w(model.head.kernel) + w(model.head.bias))[0]

    def loss(w):
        pairs = zip(batch.users, batch.items, strict=True)
        error = sum((STANDARD[u, i] - output(w, u, i)) ** 2 for u, i in pairs)
        norm = sum(np.sum(w(table) ** 2) for table in (model.a, model.c, model.p, model.q))
        return error + 20 / OBSERVED.sum() * 2.0 * norm

    assert len(model.network) == 3
    check_loss_and_gradients(model, batch, loss)
    w = reader(model)
    check_scores(model, lambda u, i: MEAN + SPREAD * output(w, u, i))


def test_nfm():
    model = scrambled(NFM(dim=DIM, hidden=5, penalty=2.0, bias_penalty=3.0, batch_size=30))
    for norm in (model.pooling_norm, model.hidden_norm):
        norm.moving_variance.assign(norm.moving_variance**2)
    batch = first_batch(model)

    def outputs(w, users, items, masks=None):
        def normed(x, norm):
            mean, variance = x.mean(0), x.var(0)
            if masks is None:
                mean, variance = w(norm.moving_mean), w(norm.moving_variance)
            return w(norm.gamma) * (x - mean) / np.sqrt(variance + 1e-3) + w(norm.beta)

        first, second = masks or (1, 1)
        p, q = w(model.p)[users], w(model.q)[items]
        pooled = normed(((p + q) ** 2 - p**2 - q**2) / 2, model.pooling_norm) * first
        units = np.maximum(normed(pooled @ w(model.layer.kernel), model.hidden_norm), 0) * second
        linear = w(model.head.bias) + w(model.user_biases)[users] + w(model.item_biases)[items]
        return linear + units @ w(model.head.kernel)[:, 0]

    def loss(w):
        users, items = batch.pairs.users, batch.pairs.items
        error = np.sum((STANDARD[users, items] - outputs(w, users, items, batch.masks)) ** 2)
        penalty = 2 * (np.sum(w(model.p) ** 2) + np.sum(w(model.q) ** 2))
        penalty += 3 * (np.sum(w(model.user_biases) ** 2) + np.sum(w(model.item_biases) ** 2))
        return error + len(users) / OBSERVED.sum() * penalty

    check_loss_and_gradients(model, batch, loss)
    w = reader(model)
    check_scores(model, lambda u, i: MEAN + SPREAD * outputs(w, [u], [i])[0])


def test_graphrec():
    model = scrambled(GraphRec(dim=DIM, user_penalty=0.3, item_penalty=0.1, batch_size=20))
    batch = first_batch(model)

    def tower(w, weights, stars):
        counts = np.count_nonzero(stars, axis=1)[:, None]
        inputs = np.hstack([np.eye(len(stars)), stars / 5, counts / counts.max()])
        kernel = np.vstack([w(weights.ids), w(weights.ratings), w(weights.count)])
        units = inputs @ kernel + w(weights.bias)
        return np.hstack([np.maximum(units, 0), np.maximum(-units, 0)])

    def towers(w):
        return tower(w, model.user_tower, STARS), tower(w, model.item_tower, STARS.T)

    def loss(w):
        a, c = towers(w)
        return sum(
            (STARS[u, i] - a[u] @ c[i]) ** 2 + 0.3 * a[u] @ a[u] + 0.1 * c[i] @ c[i]
            for u, i in zip(batch.users, batch.items, strict=True)
        )

    check_loss_and_gradients(model, batch, loss)
    a, c = towers(reader(model))
    check_scores(model, lambda u, i: a[u] @ c[i])


def test_autorec():
    model = scrambled(AutoRec(dim=DIM, penalty=2.0, bias_penalty=3.0))

    def outputs(w):
        return w(model.w) @ sigmoid(STARS.T @ w(model.v) + w(model.a)).T + w(model.b)[:, None]

    def loss(w):
        penalty = 2 * np.sum(w(model.v) ** 2 + w(model.w) ** 2) + 3 * np.sum(w(model.b) ** 2)
        return np.sum((STANDARD - outputs(w))[OBSERVED] ** 2) + penalty

    check_loss_and_gradients(model, first_batch(model), loss)
    expected = MEAN + SPREAD * outputs(reader(model))
    check_scores(model, lambda u, i: expected[u, i])


def nade_chances(w, network, item, raters, user):
    units = w(network.b)[0]
    for rater in raters:
        stars = int(STARS[rater, item])
        units = units + w(network.w)[:stars, rater].sum(0) + stars * w(network.q)[rater]
    units = np.tanh(np.tanh(units) @ w(network.deeper[0]) + w(network.b)[1])
    return softmax(np.cumsum(w(network.v)[:, user] @ units + w(network.a)[user]))


def test_cf_nade():
    model = scrambled(CFNADE(dim=DIM, penalty=0.5, batch_size=5))
    batch, network = first_batch(model), model.network

    def loss(w):
        total = 0
        for place, item in enumerate(batch.items):
            inputs, targets = (one.users[one.places == place] for one in batch[1:3])
            assert sorted([*inputs, *targets]) == list(np.flatnonzero(OBSERVED[:, item]))
            for user in targets:
                pi, r = nade_chances(w, network, item, inputs, user), int(STARS[user, item]) - 1
                down = sum(np.log(pi[k] / pi[: k + 1].sum()) for k in range(r + 1))
                up = sum(np.log(pi[k] / pi[k:].sum()) for k in range(r, 5))
                total -= (len(inputs) + len(targets)) / len(targets) * (down + up)
        tables = network.w, network.q, network.v, *network.deeper
        return total + 5 / OBSERVED.any(0).sum() * 0.5 * sum(np.sum(w(t) ** 2) for t in tables)

    check_loss_and_gradients(model, batch, loss)
    w = reader(model)

    def score(u, i):
        return nade_chances(w, model.average, i, np.flatnonzero(OBSERVED[:, i]), u) @ range(1, 6)

    check_scores(model, score)


def test_cf_nade_draws_every_number_of_inputs_and_every_rater_evenly():
    model = scrambled(CFNADE(dim=DIM))
    chosen = OBSERVED.sum(0)[model.rated_items()].argmax()
    raters = np.flatnonzero(OBSERVED[:, model.rated_items()[chosen]])
    inputs = model.load_batch(np.full(4000, chosen)).inputs
    real = inputs.places >= 0
    sizes = np.bincount(np.bincount(inputs.places[real], minlength=4000))
    assert sizes / 4000 == pytest.approx(np.full(len(raters), 1 / len(raters)), abs=0.02)
    shown = np.bincount(inputs.users[real])[raters] / 4000
    assert shown == pytest.approx(np.full(len(raters), (1 - 1 / len(raters)) / 2), abs=0.03)
