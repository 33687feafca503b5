"""The meta-path models, against their objectives written out on dense matrices."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

import enmf
from baselines.rating import DSR, HERec, HeteMF, SemRec, SoReg
from baselines.rating.meta_path import walks
from baselines.rating.meta_path.meta_paths import MetaPath
from enmf.interactions import Interactions, Side, generate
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

CITY, FRIENDS = (TRAIN.link_matrix(name).toarray() for name in ("city", "friends"))
USER_COUNTS = [RATED @ RATED.T, RATED @ CITY @ CITY.T @ RATED.T, FRIENDS @ FRIENDS.T]
ITEM_COUNTS = [RATED.T @ RATED, CITY @ CITY.T]
USER_PATHS, ITEM_PATHS = {"user_paths": "ratings+city+friends"}, {"item_paths": "ratings+city"}
BARE = replace(TRAIN, side=Side())


def path_sim(counts):
    own = np.diag(counts)
    return 2 * (counts - np.diag(own)) / np.maximum(own[:, None] + own, 1e-9)


def small(kind, **settings):
    return kind(**settings) if kind is SemRec else kind(dim=DIM, **settings)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(1, 9), st.integers(1, 9))
def test_pathsim(seed, count, width):
    rng = np.random.default_rng(seed)
    half = rng.integers(1, 4, (count, width)) * (rng.random((count, width)) < 0.3)
    rows = rng.permutation(count)
    found = MetaPath(sparse.csr_array(half)).similarities(rows)
    assert_allclose(found, path_sim(half @ half.T)[rows], rtol=1e-5)


def test_hetemf():
    model = fitted(HeteMF(dim=DIM, neighbours=40, smoothing=0.5, centred=False, **ITEM_PATHS))

    def literal():
        p, q, ratings, penalties = factorisation(model)
        assert min(np.min(p), np.min(q)) == pytest.approx(0, abs=1e-6)
        theta = tf.nn.softmax(model.path_logits())
        mixed = sum(theta[path] * path_sim(counts) for path, counts in enumerate(ITEM_COUNTS))
        graph = 0.5 * tf.reduce_sum(mixed * distances(q)) / 2 + 40 * tf.reduce_sum(theta**2)
        return ratings, squared_error(ratings) + penalties + graph

    check(model, literal)


def test_dsr_on_all_pairs():
    model = fitted(DSR(dim=DIM, neighbours=60, alpha=2.0, gamma=0.7, **USER_PATHS, **ITEM_PATHS))

    def regulariser(table, logits, paths):
        weights, count = tf.nn.softmax(logits()), len(table)
        mixed = sum(weights[path] * path_sim(counts) for path, counts in enumerate(paths))
        misses = (1 - np.eye(count)) * (mixed - tf.exp(-0.7 * distances(table))) ** 2
        return 2 * tf.reduce_sum(misses) + count * tf.reduce_sum(weights**2)

    def literal():
        p, q, ratings, penalties = factorisation(model)
        penalties += regulariser(p, model.user_logits, USER_COUNTS)
        penalties += regulariser(q, model.item_logits, ITEM_COUNTS)
        return ratings, squared_error(ratings) + penalties

    check(model, literal)


def test_dsr_samples_the_nearest_pairs_and_random_ones():
    pairs = fitted(DSR(dim=DIM, neighbours=5, far_weight=9.0, **USER_PATHS)).user_pairs
    by_path = np.stack([path_sim(counts) for counts in USER_COUNTS])
    assert_allclose(pairs.similarities, by_path[:, pairs.cells.rows, pairs.cells.columns], 1e-5)
    near = pairs.similarities.sum(0)[pairs.weights == 1].reshape(60, 5)
    assert_allclose(np.sort(near), np.sort(by_path.sum(0))[:, -5:], 1e-5)
    assert 4 * 60 < np.sum(pairs.weights == 9) <= 5 * 60


def test_herec():
    model = fitted(HERec(dim=DIM, user_fusion_dim=4, item_fusion_dim=4, **USER_PATHS, **ITEM_PATHS))

    def fused(fusion):
        x, maps, shifts = fusion.embeddings(), fusion.maps(), fusion.shifts()
        w = fusion.path_offsets() + 1 / len(x)
        total = sum(w[at] * tf.sigmoid(x[at] @ maps[at] + shifts[at]) for at in range(len(x)))
        cost = 5 * (tf.reduce_sum(maps**2) + tf.reduce_sum(shifts**2))
        return tf.sigmoid(total), cost + 2 * tf.reduce_sum((w - 1 / len(x)) ** 2)

    def literal():
        _, _, ratings, loss = factorisation(model)
        (g_u, user_cost), (g_i, item_cost) = fused(model.user_fusion), fused(model.item_fusion)
        ratings += SPREAD * (g_u @ tf.transpose(model.h()) + model.t() @ tf.transpose(g_i))
        pairings = penalty(model, model.h(), RATED.sum(0)) + penalty(model, model.t(), RATED.sum(1))
        return ratings, squared_error(ratings) + loss + 5 * pairings + user_cost + item_cost

    check(model, literal)


def test_walks_step_in_proportion_to_the_paths():
    half = np.array([[3, 1], [1, 0], [0, 2], [0, 0]])
    path, rng = MetaPath(sparse.csr_array(half)), np.random.default_rng(0)
    walked = np.vstack([walks.random_walks(path, rng) for _ in range(200)])
    steps = pd.crosstab(walked[:, :-1].ravel(), walked[:, 1:].ravel(), normalize="index")
    linked = half[:3]
    assert_allclose(steps, linked / linked.sum(1)[:, None] @ (linked / linked.sum(0)).T, atol=0.02)


def test_embeddings_gather_the_items_of_a_city():
    rng = np.random.default_rng(0)
    walked = walks.random_walks(MetaPath(sparse.csr_array(CITY)), rng)
    vectors = walks.embed(walked, 41, DIM, rng)
    products, together = vectors[:40] @ vectors[:40].T, ITEM_COUNTS[1] > 0
    assert products[together].mean() > 5 * np.abs(products[~together]).mean()
    assert_allclose(vectors[40], 0, atol=1e-6)


def test_semrec():
    model = fitted(SemRec(neighbours=60, penalty=2.0, smoothing=3.0, seed=4, **USER_PATHS))
    held = np.zeros_like(RATED)
    held[RATED > 0] = np.random.default_rng(4).random(len(TRAIN)) < model.held_out_share

    def predictions(known):
        levels = [known * (level == RATINGS) for level in range(1, 6)]
        counts = [sum(r @ a @ a.T @ r.T for r in levels) for a in (np.eye(40), CITY)]
        similarities = [path_sim(one) for one in (*counts, USER_COUNTS[2])]
        means = [s @ (known * (RATINGS - MEAN)) / np.maximum(s @ known, 1e-9) for s in similarities]
        w = model.shared() + model.own()
        return MEAN + sum(w[:, at, None] * y for at, y in enumerate(means)), similarities

    def literal():
        ratings, similarities = predictions(RATED - held)
        loss = tf.reduce_sum(held * ((ratings - RATINGS) / SPREAD) ** 2)
        w = model.shared() + model.own()
        for at, s in enumerate(similarities):
            neighbours = tf.reduce_sum(w[:, at] * s, 1) / np.maximum(s.sum(1), 1e-9)
            loss += 3 * tf.reduce_sum((w[:, at] - neighbours) ** 2 * s.any(1))
        return predictions(RATED)[0], loss + 2 * tf.reduce_sum(model.own() ** 2)

    check(model, literal)


def test_semrec_cuts_a_fine_scale_into_fifths():
    ratings = np.random.default_rng(0).random(len(TRAIN), np.float32)
    levels = fitted(SemRec(), replace(TRAIN, ratings=ratings)).by_level(np.ones(len(TRAIN), bool))
    assert_allclose([level.nnz for level in levels], [len(TRAIN) / 5] * 5, atol=1)


@pytest.mark.parametrize("kind", [SoReg, HeteMF, SemRec, DSR, HERec])
def test_graphs_come_from_the_training_part_only(kind):
    """Another log with the same training part, but other held-out pairs, gives the same model."""
    moved = replace(TEST, item_codes=np.roll(TEST.item_codes, 1), ratings=6 - TEST.ratings)
    others = moved.to_frame().merge(TRAIN.to_frame()[["user", "item"]], how="left_anti")
    whole = TRAIN.concat(Interactions.from_frame(others))
    train = whole.take(np.arange(len(TRAIN)))
    model = small(kind)
    model.compile(run_eagerly=True)

    def predictions(log, **options):
        model.fit(log, epochs=3, reset=True, verbose=0, **options)
        return model.predict(TEST)

    expected = predictions(TRAIN, validation_data=TEST)
    assert not np.allclose(predictions(whole), expected, atol=1e-3)
    assert_allclose(predictions(train), expected, rtol=1e-6)


@pytest.mark.parametrize("kind", [HeteMF, SemRec, DSR, HERec])
def test_the_defaults_beat_the_mean_and_compile_with_xla(kind):
    train, test = generate(150, 60, 3000).split_random(0.2)
    model = small(kind)
    model.compile(jit_compile=True)
    model.fit(train, verbose=0)
    assert model.evaluate(test, return_dict=True)["rmse"] < 0.93 * test.ratings.std()


def test_paths_follow_whichever_links_there_are():
    pairs = TEST.to_frame()[["user", "item"]]
    tags = pd.DataFrame({"user": pairs["user"], "tag": np.arange(len(pairs)) % 3})
    tagged = BARE.with_side(links={"tags": tags})
    model = fitted(DSR(dim=DIM), tagged.with_side(links={"wishes": pairs}))
    assert (model.user_paths, model.item_paths) == ("ratings+tags+wishes", "ratings+wishes")
    with pytest.raises(enmf.InputError, match="pass the same links, or reset=True"):
        model.fit(tagged)
    with pytest.raises(enmf.InputError, match="HeteMF needs links or attributes of items"):
        HeteMF().fit(tagged)
    assert fitted(HeteMF(dim=DIM, item_paths="tags"), tagged).laplacians[0].matrix.nnz
    with pytest.raises(enmf.InputError, match="must join some of ratings, tags with"):
        HeteMF(item_paths="city").fit(tagged)
