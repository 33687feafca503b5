"""BPR, GMF, NCF and ConvNCF against their formulas, one sample at a time."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from enmf.ops.sampling import Samples
from tests.ranking.oracles import (
    X,
    all_scores,
    assert_same_objective,
    fitted,
    scrambled,
    weights_of,
)
from tests.small import DIM

# User 3 and item 7 repeat, one negative is missing, and the last place is padding.
SAMPLES = Samples(
    np.int32([0, 3, 3, 9, 59]),
    np.int32([[1, 7, 2, 7, -1], [7, 4, 5, -1, -1], [30, 4, 39, 0, -1]]),
)
LISTED = [(0, 1, [7, 30]), (3, 7, [4, 4]), (3, 2, [5, 39]), (9, 7, [0])]
SETTINGS = {"negatives": 2, "penalty": 0.07}


def softplus(x):
    return np.logaddexp(0, x)


def relu(x):
    return np.maximum(x, 0)


def squares(*arrays):
    return sum(np.sum(array**2) for array in arrays)


def lengths(users, items):
    return sum(squares(users[u], items[[i, *others]]) for u, i, others in LISTED)


def cross_entropy(logit):
    return sum(
        softplus(-logit(u, i)) + sum(softplus(logit(u, j)) for j in others)
        for u, i, others in LISTED
    )


def assert_scores(model, score):
    users, items = np.int32([0, 5, 59]), np.int32([39, 0, 8])
    expected = [score(weights_of(model), u, i) for u, i in zip(users, items, strict=True)]
    assert_allclose(model.score_pairs(users, items), expected, rtol=1e-3, atol=1e-5)
    assert_allclose(all_scores(model)[users, items], expected, rtol=1e-3, atol=1e-5)


def test_bpr():
    def score(w, u, i):
        return w["users"][u] @ w["items"][i]

    def objective(w):
        triples = [(u, i, j) for u, i, others in LISTED for j in others]
        loss = sum(softplus(score(w, u, j) - score(w, u, i)) for u, i, j in triples)
        return loss + 0.07 * lengths(w["users"], w["items"])

    model = scrambled("bpr", **SETTINGS)
    assert_same_objective(model, SAMPLES, objective)
    assert_scores(model, score)


def product(w, u, i, mask=1.0):
    return w["h"] @ ((w["users"] * mask)[u] * w["items"][i])


def test_gmf():
    model = scrambled("gmf", dropout=0.25, **SETTINGS)
    batch = model.with_noise(SAMPLES)
    assert np.mean(batch.mask > 0) == pytest.approx(0.75, abs=0.07)
    mask = (batch.mask > 0) / 0.75

    def objective(w):
        loss = cross_entropy(lambda u, i: product(w, u, i, mask) + w["b"][0])
        return loss + 0.07 * lengths(w["h"] * w["users"] * mask, w["items"])

    assert_same_objective(model, batch, objective)
    assert_scores(model, product)


def test_ncf():
    def logit(w, u, i):
        hidden = np.concatenate([w["tower_users"][u], w["tower_items"][i]])
        hidden = relu(relu(hidden @ w["w1"] + w["b1"]) @ w["w2"] + w["b2"])
        return product(w, u, i) + hidden @ w["w"][:, 0] + w["b"][0]

    def objective(w):
        vectors = lengths(w["h"] * w["users"], w["items"])
        vectors += lengths(w["tower_users"], w["tower_items"])
        network = len(LISTED) * squares(w["w1"], w["w2"], w["w"])
        return cross_entropy(lambda u, i: logit(w, u, i)) + 0.07 * vectors + 0.02 * network

    model = scrambled("ncf", network_penalty=0.02, **SETTINGS)
    assert_same_objective(model, model.with_noise(SAMPLES), objective)
    assert_scores(model, logit)


def convolved(w, u, i, mask=1.0):
    image = np.outer(w["users"][u], w["items"][i])[:, :, None]
    for layer in range(DIM.bit_length() - 1):
        kernel, half = w[f"kernel_{layer}"], len(image) // 2
        smaller = np.empty((half, half, kernel.shape[-1]))
        for y, x in np.ndindex(half, half):
            patch = image[2 * y : 2 * y + 2, 2 * x : 2 * x + 2]
            smaller[y, x] = np.einsum("abc,abcd->d", patch, kernel) + w[f"bias_{layer}"]
        image = relu(smaller)
    return w["w"] @ (image[0, 0] * mask)


@pytest.mark.parametrize("penalised", [0, 1])
def test_convncf(penalised):
    model = scrambled("convncf", channels=5, dropout=0.2, network_penalty=0.3, **SETTINGS)
    batch = model.with_noise(SAMPLES)._replace(penalised=np.float32(penalised))

    def objective(w):
        loss = sum(
            softplus(convolved(w, u, j, mask) - convolved(w, u, i, mask))
            for (u, i, others), mask in zip(LISTED, batch.mask, strict=False)
            for j in others
        )
        network = squares(*(w[name] for name in w if name.startswith(("kernel", "bias"))))
        network += 11 * squares(w["w"])
        return loss + penalised * (0.07 * lengths(w["users"], w["items"]) + 0.3 * network)

    assert_same_objective(model, batch, objective)
    assert_scores(model, convolved)


def test_convncf_starts_from_bpr_and_can_rerank_its_lists():
    model, bpr = fitted("convncf", 0, shortlist=6), fitted("bpr", None)
    assert_allclose(model.p(), bpr.p())
    user, denied = "user-1", bpr.recommend("user-1", k=2)["item"]
    shortlist = bpr.recommend(user, k=6, exclude=denied)["item"]
    reranked = model.recommend(user, k=3, exclude=denied)
    assert len(model.recommend(user, k=12)) == 12
    assert len(model.recommend(user, k=99)) == X.shape[1] - X[1].sum()
    model = fitted("convncf", 0, shortlist=0)
    exact = model.recommend(user, k=3, items=shortlist)
    assert reranked["item"].tolist() == exact["item"].tolist()
    assert reranked["item"].tolist() != model.recommend(user, k=3, exclude=denied)["item"].tolist()
