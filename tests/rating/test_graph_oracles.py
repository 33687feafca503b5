"""GC-MC, sRGCNN and IGMC against their formulas, written out in NumPy."""

import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import enmf
from baselines.rating import GCMC, IGMC, SRGCNN
from baselines.rating.graphs import attribute_graph
from baselines.rating.neural.igmc import Weights
from baselines.rating.neural.levels import Levels
from baselines.rating.neural.subgraphs import enclosing
from enmf.ops import Cells
from enmf.ranking.rating_scale import RatingScale
from tests.rating.literal import (
    ITEMS,
    LOG,
    MEAN,
    OBSERVED,
    SPREAD,
    STANDARD,
    STARS,
    USERS,
    check_loss_and_gradients,
    check_scores,
    first_batch,
    reader,
    scrambled,
    sigmoid,
    softmax,
)
from tests.small import DIM


@pytest.mark.parametrize(("accumulation", "scaling"), [("stack", "left"), ("sum", "symmetric")])
def test_gcmc(accumulation, scaling):
    settings = {"accumulation": accumulation, "normalisation": scaling, "dropout": 0.3}
    model = scrambled(GCMC(dim=DIM, hidden=20, **settings))
    batch = first_batch(model)

    def embed(w, network, stars, table, senders=1, units=1):
        degrees = np.maximum(np.count_nonzero(stars, axis=1), 1)[:, None]
        if scaling == "symmetric":
            degrees = np.sqrt(degrees * np.maximum(np.count_nonzero(stars, axis=0), 1))
        sent = w(table) if accumulation == "stack" else np.cumsum(w(table), 0)
        messages = [((stars == k + 1) * senders / degrees) @ sent[k] for k in range(5)]
        received = np.hstack(messages) if accumulation == "stack" else sum(messages)
        return (np.maximum(received, 0) * units) @ w(network.layer.kernel)

    def chances(w, network, masks=((), ())):
        users = embed(w, network, STARS, network.from_items, *masks[0])
        items = embed(w, network, STARS.T, network.from_users, *masks[1])
        first, second = map(w, network.bases)
        forms = [a * first + b * second for a, b in w(network.mix)]
        return lambda u, i: softmax(np.array([users[u] @ form @ items[i] for form in forms]))

    def loss(w):
        of = chances(w, model.network, batch)
        pairs = zip(USERS, ITEMS, strict=True)
        return -sum(np.log(of(u, i)[int(STARS[u, i]) - 1]) for u, i in pairs)

    check_loss_and_gradients(model, batch, loss)
    of = chances(reader(model), model.average)
    check_scores(model, lambda u, i: of(u, i) @ range(1, 6))


def test_gcmc_refuses_levels_that_cannot_be_stacked():
    with pytest.raises(enmf.InputError, match="multiple"):
        GCMC(hidden=12).fit(LOG, verbose=0)


@pytest.mark.parametrize("stretch", ["range", "fitted"])
def test_srgcnn(stretch):
    model = SRGCNN(dim=DIM, neighbours=2, rounds=3, graph_penalty=1e-4, stretch=stretch)
    model = scrambled(model, 0.2)

    def laplacian(features):
        adjacency = attribute_graph(features, 2).toarray()
        degrees = adjacency.sum(1)
        return np.eye(len(degrees)) - adjacency / np.sqrt(np.outer(degrees, degrees))

    users, items = laplacian(LOG.user_features()), laplacian(LOG.item_features())

    def diffuse(w, network, graph, x):
        t = graph - np.eye(len(x))
        t2 = t @ t
        one = np.eye(len(x))
        chebyshev = [one, t, 2 * t2 - one, 4 * t2 @ t - 3 * t, 8 * t2 @ t2 - 8 * t2 + one]
        cell = state = np.zeros((len(x), 32))
        for _ in range(3):
            filtered = np.hstack([term @ x for term in chebyshev]) @ w(network.filter.kernel)
            features = np.maximum(filtered + w(network.filter.bias), 0)
            a, b = np.split(w(network.gates.kernel), 2)
            f, i, o, g = np.split(sigmoid(features @ a + state @ b + w(network.gates.bias)), 4, 1)
            cell = f * cell + i * g
            state = o * sigmoid(cell)
            x = x + np.tanh(cell @ w(network.increment.kernel) + w(network.increment.bias))
        return x

    def matrices(w):
        p = diffuse(w, model.user_network, users, model.user_start)
        z = p @ diffuse(w, model.item_network, items, model.item_start).T
        if stretch == "range":
            return z, 1 + 4 * (z - z.min()) / (z.max() - z.min())
        return z, np.polyval(np.polyfit(z[OBSERVED], STARS[OBSERVED], 1), z)

    def loss(w):
        z, predicted = matrices(w)
        smoothness = np.trace(z.T @ users @ z) + np.trace(z @ items @ z.T)
        mean_error = np.mean((STARS - predicted)[OBSERVED] ** 2)
        return OBSERVED.sum() * (mean_error + 1e-4 / 2 * smoothness)

    check_loss_and_gradients(model, first_batch(model), loss)
    expected = matrices(reader(model))[1]
    check_scores(model, lambda u, i: expected[u, i])


def test_srgcnn_starts_from_half_of_the_ratings():
    model = scrambled(SRGCNN(dim=12))
    half = np.round(model.user_start @ model.item_start.T, 2)
    assert np.count_nonzero(half) == np.ceil(OBSERVED.sum() / 2)
    assert_allclose(half[half != 0], STARS[half != 0])


def igmc_output(w, network, u, i, aggregation, mask=1):
    users = [u, *(v for v in np.flatnonzero(OBSERVED[:, i]) if v != u)]
    items = [i, *(j for j in np.flatnonzero(OBSERVED[u]) if j != i)]
    block = STARS[np.ix_(users, items)]
    block[0, 0] = 0
    graph = np.zeros((len(users) + len(items),) * 2)
    graph[: len(users), len(users) :], graph[len(users) :, : len(users)] = block, block.T
    x = np.eye(4)[[0, *[2] * (len(users) - 1), 1, *[3] * (len(items) - 1)]]
    states = []
    for layer in network.convolutions:
        units = x @ w(layer.own) + w(layer.bias)
        for level, matrix in enumerate(w(layer.mix) @ w(layer.bases), 1):
            edges = graph == level
            if aggregation == "mean":
                edges = edges / np.maximum(edges.sum(1, keepdims=True), 1)
            if aggregation == "share":
                edges = 4 * edges / (5 + np.count_nonzero(graph, axis=1, keepdims=True))
            units += edges @ x @ matrix.reshape(x.shape[1], -1)
        x = np.tanh(units)
        states.append(x)
    ends = np.hstack(states)[[0, len(users)]].ravel()
    units = np.maximum(ends @ w(network.readout.kernel) + w(network.readout.bias), 0) * mask
    return (units @ w(network.head.kernel) + w(network.head.bias))[0]


@pytest.mark.parametrize("aggregation", ["sum", "mean", "share"])
def test_igmc(aggregation):
    model = scrambled(IGMC(dim=DIM, aggregation=aggregation, edge_dropout=0, penalty=0.05), 0.3)
    cells = np.array([3, 40, 17, 4])
    batch, network = model.load_batch(cells), model.network

    def loss(w):
        error = sum(
            (STANDARD[u, i] - igmc_output(w, network, u, i, aggregation, mask)) ** 2
            for u, i, mask in zip(USERS[cells], ITEMS[cells], batch.mask, strict=True)
        )
        steps = [np.diff(w(one.mix) @ w(one.bases), axis=0) for one in network.convolutions]
        return error + len(cells) * 0.05 * sum(np.sum(step**2) for step in steps)

    check_loss_and_gradients(model, batch, loss)
    w = reader(model)
    check_scores(model, lambda u, i: MEAN + SPREAD * igmc_output(w, network, u, i, aggregation))


def test_igmc_averages_its_latest_snapshots():
    model, alone = IGMC(dim=DIM, ensemble=3, snapshot_every=2, learning_rate=0.02), []

    def remember(epoch, logs):
        graphs = enclosing(model.rating_levels(), USERS, ITEMS, 100, 0)
        alone.append(MEAN + SPREAD * model.network.ratings(graphs, Weights(1, 1)).numpy())

    callback = keras.callbacks.LambdaCallback(on_epoch_end=remember)
    model.fit(LOG, epochs=8, callbacks=[callback], verbose=0)
    assert_allclose(model.score_pairs(USERS, ITEMS), np.mean(alone[3::2], 0), rtol=1e-4)


def full_levels(height, width):
    cells = Cells.from_pairs(*np.indices((height, width)).reshape(2, -1), (height, width))
    return Levels(RatingScale(cells, np.arange(len(cells), dtype=np.float32)), len(cells))


def ratings_of(graphs, count):
    """The cell of each directed edge, where each of `count` cells is its own level."""
    kinds = graphs.edges.kinds
    return kinds[(kinds >= 0) & (kinds < count)]


@given(st.integers(1, 6), st.integers(1, 6), st.integers(1, 7), st.integers(0, 2**62))
def test_a_subgraph_is_capped_and_lacks_its_own_rating(height, width, most, salt):
    graphs = enclosing(full_levels(height, width), np.array([0]), np.array([0]), most, salt)
    users, items = min(height - 1, most), min(width - 1, most)
    assert np.bincount(graphs.roles[graphs.roles >= 0], minlength=4).tolist() == [
        1,
        1,
        users,
        items,
    ]
    cells = ratings_of(graphs, height * width)
    assert len(cells) == 2 * len(set(cells)) == 2 * ((users + 1) * (items + 1) - 1)
    assert 0 not in cells


def test_neighbours_are_drawn_evenly():
    levels, pair = full_levels(1, 7), np.array([0])
    cells = [ratings_of(enclosing(levels, pair, pair, 2, salt), 7) for salt in range(1500)]
    shares = np.bincount(np.concatenate(cells)) / 2 / 1500
    assert shares == pytest.approx([0, *[1 / 3] * 6], abs=0.04)


def test_each_direction_of_an_edge_is_dropped_apart_and_no_loop_is():
    pair = np.array([0])
    graphs = enclosing(full_levels(80, 80), pair, pair, 80, 0, dropout=0.2)
    directions = np.bincount(ratings_of(graphs, 6400), minlength=6400)[1:]
    assert np.bincount(directions) / 6399 == pytest.approx([0.04, 0.32, 0.64], abs=0.02)
    assert np.count_nonzero(graphs.edges.kinds == 6400) == 160
