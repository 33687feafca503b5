"""ItemKNN, EASE, WMF, iALS and ExpoMF against dense versions of their papers' formulas."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.stats import norm

import enmf
from tests.ranking.oracles import LOG, X, all_scores, fitted, weights_of
from tests.small import DIM

USERS, ITEMS = X.shape


@pytest.mark.parametrize("side", ["history", "candidate"])
def test_itemknn_sums_the_nearest_similarities(side):
    counts = X.sum(axis=0)
    similar = X.T @ X / (np.sqrt(np.outer(counts, counts)) + 2.5) * (1 - np.eye(ITEMS))
    for row in similar:
        row[np.argsort(row.round(6), kind="stable")[:-5]] = 0
    model = fitted("itemknn", neighbours=5, neighbours_of=side, shrinkage=2.5)
    assert_allclose(all_scores(model), X @ (similar if side == "history" else similar.T), rtol=1e-5)


@pytest.mark.parametrize("matrix", [X, X.T], ids=["more users", "more items"])
def test_ease_regresses_each_item_on_the_others(matrix):
    count = matrix.shape[1]
    weights = np.zeros((count, count))
    for item in range(count):
        others = np.delete(np.arange(count), item)
        inputs = matrix[:, others]
        normal = inputs.T @ inputs + 4 * np.eye(count - 1)
        weights[others, item] = np.linalg.solve(normal, inputs.T @ matrix[:, item])
    model = fitted("ease", log=sparse.csr_array(matrix), penalty=4)
    assert_allclose(all_scores(model), matrix @ weights, atol=1e-4)
    loss = np.sum((matrix - matrix @ weights) ** 2) + 4 * np.sum(weights**2)
    assert model.history.history["loss"] == pytest.approx([loss], rel=1e-4)


def test_ease_refuses_a_million_items():
    with pytest.raises(enmf.InputError, match=r"EASE on 1,000,000 items needs about .* GB"):
        fitted("ease", log=sparse.eye_array(2, 1_000_000))


def solve_each(targets, weights, other, ridges):
    """Weighted ridge regression for each row."""
    rows = zip(targets, weights, np.broadcast_to(ridges, len(targets)), strict=True)
    return np.array([
        np.linalg.solve(other.T * c @ other + ridge * np.eye(DIM), other.T @ (c * x))
        for x, c, ridge in rows
    ])  # fmt: skip


def converged(name, **settings):
    model = fitted(name, 150, solver_steps=0, **settings)
    return model, *(np.asarray(table, float) for table in model.factors())


def test_wmf_minimises_its_objective():
    model, p, q = converged("wmf", negative_weight=0.2, penalty=1.5)
    weights = np.where(X, 1, 0.2)
    assert_allclose(p, solve_each(X, weights, q, 1.5), atol=5e-3)
    assert_allclose(q, solve_each(X.T, weights.T, p, 1.5), atol=5e-3)
    loss = np.sum(weights * (X - p @ q.T) ** 2) + 1.5 * (np.sum(p**2) + np.sum(q**2))
    assert model.history.history["loss"][-1] == pytest.approx(loss, rel=1e-3)


def test_ials_minimises_its_papers_objective():
    a0 = 0.25
    _, p, q = converged("ials", negative_weight=a0 / (1 + a0), penalty=0.05)
    p, q = p / np.sqrt(1 + a0), q / np.sqrt(1 + a0)
    for own, other, matrix in (p, q, X), (q, p, X.T):
        for vector, row in zip(own, matrix, strict=True):
            chosen, ridge = other[row > 0], 0.05 * (row.sum() + a0 * len(row))
            normal = a0 * other.T @ other + chosen.T @ chosen + ridge * np.eye(DIM)
            assert_allclose(vector, np.linalg.solve(normal, chosen.sum(axis=0)), atol=5e-3)


EXPOSURE = {"penalty": 1.5, "precision": 2.0, "exposure": 0.3, "prior_strength": 0.5}


def density(values, scores):
    return norm.pdf(values, scores, 2.0**-0.5)


def expected_exposure(scores, m):
    return np.where(X, 1, m * density(0, scores) / (m * density(0, scores) + 1 - m))


def next_exposure(exposed):
    a, b = 1 + 0.5 * USERS * 0.3, 1 + 0.5 * USERS * 0.7
    return (a - 1 + exposed.sum(axis=0)) / (a + b + USERS - 2)


def test_an_expomf_sweep_minimises_the_bound(monkeypatch):
    monkeypatch.setattr("baselines.ranking.expo_mf._CELLS_PER_BLOCK", 20 * ITEMS)
    model = fitted("expomf", 2, scaled_scores=True, **EXPOSURE)
    p, q, m = weights_of(model).values()
    [loss] = model.fit(LOG, epochs=1, verbose=0).history["loss"]

    bound = expected_exposure(0 * X, m)

    def targets():
        return np.where(X, 1, (1 - expected_exposure(p @ q.T, m) / bound) * (p @ q.T))

    p = solve_each(targets(), bound, q, 1.5)
    likelihood = m * density(X, p @ q.T) + (1 - m) * (1 - X)
    prior = 0.5 * USERS * np.sum(0.3 * np.log(m) + 0.7 * np.log(1 - m))
    prior -= 2.0 * 1.5 / 2 * (np.sum(p**2) + np.sum(q**2))
    assert loss == pytest.approx(-np.log(likelihood).sum() - prior, rel=1e-4)
    q, m = solve_each(targets().T, bound.T, p, 1.5), next_exposure(expected_exposure(p @ q.T, m))
    assert_allclose(all_scores(model), m * (p @ q.T), atol=1e-4)


def test_expomf_descends_to_a_fixed_point_of_the_papers_em():
    model = fitted("expomf", 80, **EXPOSURE)
    assert np.diff(model.history.history["loss"]).max() < 1e-2
    p, q, m = weights_of(model).values()
    exposed = expected_exposure(p @ q.T, m)
    assert_allclose(p, solve_each(X, exposed, q, 1.5), atol=5e-3)
    assert_allclose(q, solve_each(X.T, exposed.T, p, 1.5), atol=5e-3)
    assert_allclose(m, next_exposure(exposed), atol=1e-3)
