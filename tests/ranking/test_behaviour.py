"""What users can expect of the ranking baselines, beyond the contract."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from enmf.interactions import demo
from tests.ranking.oracles import LOG, all_scores, create, fitted

SAMPLED = ["bpr", "gmf", "ncf", "convncf"]
BASELINES = ["itemknn", "ease", "wmf", "ials", "expomf", *SAMPLED]
TRAIN, TEST = demo().split_last("random")


def ndcg(name):
    return fitted(name, None, TRAIN).evaluate(TEST, metrics=["ndcg@10"])[1]


@pytest.mark.parametrize("name", BASELINES)
def test_the_defaults_beat_popularity(name):
    assert ndcg(name) > 1.5 * ndcg("mostpopular")


@pytest.mark.parametrize("name", BASELINES)
def test_a_user_who_has_seen_everything(name):
    model = fitted(name, 2, sparse.csr_array([[1.0, 1, 1], [1, 0, 0], [0, 0, 0]]))
    assert np.isfinite(all_scores(model)).all()
    assert model.recommend()["user"].tolist() == [1, 1]


@pytest.mark.parametrize("name", ["itemknn", "ease", "expomf", "bpr", "ials"])
def test_one_interaction(name):
    assert np.isfinite(all_scores(fitted(name, 2, sparse.csr_array([[1.0]])))).all()


@pytest.mark.parametrize("name", ["ease", "expomf", "enmf-social", *SAMPLED])
def test_xla_trains_the_same_model(name):
    settings = {"batch_size": len(LOG)} if name in [*SAMPLED, "enmf-social"] else {}
    compiled = create(name, **settings)
    compiled.compile(jit_compile=True)
    compiled.fit(LOG, epochs=2, verbose=0)
    assert_allclose(all_scores(compiled), all_scores(fitted(name, 2, **settings)), atol=2e-3)


@pytest.mark.parametrize("name", ["itemknn", "ease"])
def test_a_newcomer_gets_what_a_user_with_that_history_gets(name):
    model, rows = fitted(name), LOG.to_frame()
    guest = model.recommend_for({"guest": rows["item"][rows["user"] == "user-2"]})
    assert guest.drop(columns="user").equals(model.recommend("user-2").drop(columns="user"))
