"""SocialENMF against Eq. 18 to 20, summed over every cell."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import enmf
from enmf.interactions import Side
from tests.ranking.oracles import LOG, X, assert_same_objective, fitted, scrambled

WEIGHTS = {"negative_weight": 0.2, "social_negative_weight": 0.05, "popularity_exponent": 0.5}


def with_trust(**columns):
    return replace(LOG, side=Side()).with_side(links={"trust": pd.DataFrame(columns)})


def test_the_loss_is_the_sum_of_both_domains():
    ends = np.random.default_rng(0).permutation(60 * 60)[:200]
    users, trusted = LOG.users.decode(ends // 60), LOG.users.decode(ends % 60)
    log = with_trust(user=users, trustee=trusted, weight=ends % 3)
    trust = np.zeros((60, 60))
    trust.flat[ends] = ends % 3
    model = scrambled("enmf-social", log=log, social_weight=0.7, dropout=0.3, **WEIGHTS)
    members = np.int32([5, 0, 33, 59, 12])
    batch = model.batch_of("user", members)

    def error(weights, scores, mean):
        shares = np.maximum(np.sum(weights > 0, axis=0), 1) ** 0.5
        everywhere = np.where(weights > 0, weights, mean * shares / shares.mean())
        return np.sum(everywhere[members] * ((weights[members] > 0) - scores) ** 2)

    def objective(w):
        p = w["users"][members] * batch.items.mask
        social = error(trust / trust[trust > 0].mean(), p * w["h_social"] @ w["trusted"].T, 0.05)
        return error(X, p * w["h"] @ w["items"].T, 0.2) + 0.7 * social

    assert_same_objective(model, batch, objective)


def test_trust_must_join_users():
    with pytest.raises(enmf.InputError, match="users to users"):
        fitted("enmf-social", log=with_trust(user=["user-0"], item=["item-1"]))
    with pytest.raises(enmf.InputError, match="no trust link"):
        fitted("enmf-social", log=with_trust(user=["user-0"], trustee=["user-1"], weight=[0]))
