"""The trust models, against their objectives written out on dense matrices."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import logit

import enmf
from baselines.rating import RSTE, SoReg, TrustMF, TrustSVD
from enmf.interactions import Side, generate
from tests.rating.social_oracles import (
    MEAN,
    RATED,
    RATINGS,
    SPREAD,
    TEST,
    TRAIN,
    check,
    distances,
    factorisation,
    fitted,
    penalty,
    squared_error,
)
from tests.small import DIM

EDGES = pd.DataFrame(np.argwhere(TRAIN.link_matrix("trust").toarray()), columns=["user", "friend"])
EDGES = EDGES[EDGES["user"] % 5 > 0]  # Some trust nobody.
TRUST = np.zeros((60, 60), np.float32)
TRUST[EDGES["user"], EDGES["friend"]] = 1
EDGES = EDGES.map(list(TRAIN.users).__getitem__)
BARE = replace(TRAIN, side=Side())
LINKED = BARE.with_side(links={"trust": EDGES})


def squashed(model, users, items):
    shift = logit((MEAN - 1) / 4) - DIM * model.start() ** 2
    return 1 + 4 * tf.sigmoid(users @ tf.transpose(items) + shift)


@pytest.mark.parametrize("centred", [False, True])
def test_rste(centred):
    model = fitted(RSTE(dim=DIM, alpha=0.4, centred=centred), LINKED)

    def literal():
        start = model.start()
        p, q = model.p() + start, model.q() + start
        trusted = [
            tf.reduce_mean(tf.boolean_mask(p, row), axis=0) if row.any() else p[user]
            for user, row in enumerate(TRUST > 0)
        ]
        ratings = squashed(model, 0.4 * p + 0.6 * tf.stack(trusted), q)
        loss = squared_error(ratings) + penalty(model, p, RATED.sum(1), start * centred)
        return ratings, loss + penalty(model, q, RATED.sum(0), start * centred)

    check(model, literal)


def test_the_logistic_models_need_no_shift_when_most_ratings_are_high():
    model = fitted(RSTE(dim=DIM), replace(LINKED, ratings=np.minimum(LINKED.ratings, 3)))
    p, q = model.vectors()
    assert_allclose(model.score_rows(np.arange(60)), 1 + 2 * tf.sigmoid(p @ tf.transpose(q)), 1e-5)


@pytest.mark.parametrize("centred", [False, True])
def test_soreg(centred):
    model = fitted(SoReg(dim=DIM, beta=3.0, damping=2.0, centred=centred), LINKED)
    similarity = np.zeros_like(TRUST)
    for u, v in np.argwhere(TRUST):
        both = RATINGS[[u, v]][:, RATED[u] * RATED[v] > 0]
        if (n := both.shape[1]) and np.ptp(both, axis=1).all():
            similarity[u, v] = (1 + np.corrcoef(both)[0, 1] * n / (n + 2)) / 2
    assert 0 < np.count_nonzero(similarity) < TRUST.sum()

    def literal():
        p, _, ratings, penalties = factorisation(model)
        social = tf.reduce_sum(similarity * distances(p))
        return ratings, squared_error(ratings) + penalties + 3 * social

    check(model, literal)


def test_trustsvd():
    model = fitted(TrustSVD(dim=DIM, penalty=0.7, trust_weight=2.0), LINKED)
    n_u, n_i, o_u, k_v = (np.maximum(m.sum(axis), 1) for m in (RATED, TRUST) for axis in (1, 0))

    def literal():
        p, q, w, t = model.p(), model.q(), model.w(), model.t()
        b_u, b_i = model.user_biases(), model.item_biases()
        taste = p + (RATED / n_u[:, None] ** 0.5) @ w + (TRUST / o_u[:, None] ** 0.5) @ t
        ratings = MEAN + SPREAD * (b_u[:, None] + b_i + taste @ tf.transpose(q))
        pp, qq, ww, tt = (tf.reduce_sum(table**2, axis=1) for table in (p, q, w, t))
        of_user = (b_u**2 + pp) / n_u**0.5
        of_user += tf.reduce_sum(RATED * ww / n_i**0.5, 1) + tf.reduce_sum(TRUST * tt / k_v**0.5, 1)
        per_rating = of_user[:, None] + (b_i**2 + qq) / n_i**0.5
        per_link = (p @ tf.transpose(t) - 1) ** 2 + (pp / o_u**0.5)[:, None]
        penalties = 0.7 * tf.reduce_sum(RATED * per_rating) + 2 * tf.reduce_sum(TRUST * per_link)
        return ratings, squared_error(ratings) + penalties

    check(model, literal)


@pytest.mark.parametrize("joint", [False, True])
def test_trustmf(joint):
    model = fitted(TrustMF(dim=DIM, trust_weight=5.0, joint=joint, centred=False), LINKED)

    def literal():
        tables = model.b1, model.w1, model.v1, model.b2, model.w2, model.v2
        b1, w1, v1, b2, w2, v2 = (table() + model.start() for table in tables)
        ratings, loss = squashed(model, b1 + w2, (v1 + v2) / 4), 0
        for b, w, v, rater in ((b1, w1, v1, b1), (b2, w2, v2, w2)):
            loss += squared_error(ratings if joint else squashed(model, rater, v))
            loss += 5 * tf.reduce_sum(TRUST * (tf.sigmoid(b @ tf.transpose(w)) - 1) ** 2)
            loss += penalty(model, b, TRUST.sum(1) + RATED.sum(1) * (rater is b))
            loss += penalty(model, w, TRUST.sum(0) + RATED.sum(1) * (rater is w))
            loss += penalty(model, v, RATED.sum(0))
        return ratings, loss

    check(model, literal)


@pytest.mark.parametrize("kind", [RSTE, SoReg, TrustSVD, TrustMF])
def test_the_defaults_beat_the_mean_and_compile_with_xla(kind):
    train, test = generate(150, 60, 3000).split_random(0.2)
    model = kind(dim=DIM)
    model.compile(jit_compile=True)
    model.fit(train, verbose=0)
    assert model.evaluate(test, return_dict=True)["rmse"] < 0.93 * test.ratings.std()


@settings(max_examples=4, deadline=None, derandomize=True)
@given(st.sampled_from([RSTE, SoReg]), st.floats(0.01, 100), st.floats(-1000, 1000))
def test_any_rating_scale_will_do(kind, factor, shift):
    def error(factor, shift):
        train, test = (
            replace(log, ratings=(log.ratings + np.float32(shift)) * np.float32(factor))
            for log in (TRAIN, TEST)
        )
        model = kind(dim=DIM)
        model.fit(train, epochs=60, verbose=0)
        return model.evaluate(test, return_dict=True)["rmse"] / factor

    assert error(factor, shift) == pytest.approx(error(1, 0), rel=0.05)


def test_any_link_between_users_will_do():
    model = fitted(SoReg(dim=DIM), BARE.with_side(links={"friends": EDGES}))
    assert model.link == "friends"
    assert_allclose(model.predict(TEST), fitted(SoReg(dim=DIM), LINKED).predict(TEST))
    assert fitted(SoReg(dim=DIM)).link == "trust"
    with pytest.raises(enmf.InputError, match="'city' is not a link between users; there is trust"):
        fitted(SoReg(link="city"))


def test_weights_are_scaled_and_links_to_oneself_or_of_weight_0_are_no_links():
    a, b, c = list(TRAIN.users)[:3]
    edges = [(a, b, 10), (b, c, 5), (c, c, 20), (c, a, 0)]
    links = {"trust": pd.DataFrame(edges, columns=["user", "trustee", "weight"])}
    trust = fitted(TrustMF(dim=DIM), BARE.with_side(links=links)).trust.matrix
    assert dict(trust.todok()) == {(0, 1): 1, (1, 2): 0.5}


def test_a_user_without_ratings_is_predicted_from_their_links():
    newcomer = EDGES["user"].iloc[0]
    train = LINKED.take((TRAIN.to_frame()["user"] != newcomer).to_numpy())
    pairs = pd.DataFrame({"user": newcomer, "item": list(TRAIN.items)})
    for kind in (RSTE, TrustSVD):
        model = fitted(kind(dim=DIM), train)
        scores = model.score_rows(train.users.encode([newcomer]))[0]
        assert_allclose(model.predict(pairs), np.clip(scores, 1, 5), atol=1e-5)
