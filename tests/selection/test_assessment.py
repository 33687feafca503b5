from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import enmf
from enmf.interactions import Interactions
from enmf.interactions.holdout import hold_out
from enmf.selection.assessment import Assessment
from enmf.selection.runs import Parts
from tests.small import small_log

USERS = 200


class Fixed(enmf.Recommender):
    """Lists item 1 first, and then those from 100 on."""

    few_large_steps = True

    def create_weights(self):
        pass

    def train_step(self, batch):
        return {"loss": 0.0}

    def score_rows(self, users):
        ids = self.data.items.ids.astype(int)
        return np.tile(np.where(ids == 1, 2, ids >= 100), (len(users), 1)).astype(np.float32)


def assessed(model, train, test, **options):
    model.fit(train, verbose=0)
    assessment = Assessment("mine", [], **options)
    assessment.add(model, Parts(train, test), "then")
    return assessment


@pytest.mark.parametrize(
    ("ours", "theirs", "doubt"),
    [
        (5, 6, ""),
        (40, 50, ""),
        (30, 5, ""),
        (5, 30, "clearly loses"),
        (0, 0, "learned nothing"),
    ],
)
def test_the_guard_refuses_a_poor_model_but_not_noise(ours, theirs, doubt):
    # Items 0 and 2 to 19 lead in popularity, by users who are not tested.
    pairs = [(USERS + n, item) for item in (0, *range(2, 20)) for n in range(3 if item else 4)]
    pairs += [(USERS, 1), (USERS, 50)] + [(n % USERS, 100 + n) for n in range(1000)]
    train = Interactions.from_frame(pd.DataFrame(pairs, columns=["user", "item"]))
    items = np.repeat([1, 0, 50], [ours, theirs, USERS - ours - theirs])
    test = Interactions.from_frame(pd.DataFrame({"user": range(USERS), "item": items}))
    assessment = assessed(Fixed(), train, test)
    assert assessment.standings["New items"].table()["hr@10"].tolist() == [ours / 200, theirs / 200]
    assert doubt in assessment.doubt() and bool(doubt) == bool(assessment.doubt())


def test_a_model_of_random_rows_has_learned_nothing():
    users, items = np.random.default_rng(0).integers([[500], [100]], size=(2, 5000))
    log = Interactions.from_frame(pd.DataFrame({"user": users, "item": items}))
    assert "random lists" in assessed(enmf.create("itemknn"), *log.split_random(0.2)).doubt()


def test_chance_is_the_mean_of_random_lists():
    train, test = small_log().split_random(0.3)
    rng, count = np.random.default_rng(0), len(train.items)
    found = [
        enmf.evaluate(lambda users: rng.random((len(users), count)), test, train=train)["ndcg@10"]
        for _ in range(100)
    ]
    chance = assessed(enmf.create("mostpopular"), train, test).chance("New items")
    assert chance == pytest.approx(np.mean(found), rel=0.04)


@pytest.mark.parametrize("by", ["period", "basket"])
def test_a_view_is_no_hit_and_does_not_block_a_purchase(by):
    # Each user buys one item, views another, and buys that; a third item is only viewed, last.
    steps = [(0, 1, True), (1, 2, True), (2, 3, False), (2, 4, True), (3, 4, False)]
    rows = [(u, 4 * u + n, time, bought) for u in range(20) for n, time, bought in steps]
    frame = pd.DataFrame(rows, columns=["user", "item", "time", "bought"])
    events = Interactions.from_frame(frame.drop(columns="bought")).events()
    log = enmf.interactions.repeats.merged(replace(events, consumed=frame["bought"].to_numpy()))
    train, test, *_ = hold_out(log, by)
    assessment = assessed(enmf.create("buy-again"), train, test)
    assert assessment.repeats == 0
    assert assessment.standings["New items"].estimate("mine", "ndcg@10").value == 1
    own = train.to_sparse().toarray()
    scored = enmf.evaluate(lambda users: own[train.users.encode(users)], test, train=train)
    assert scored["ndcg@10"] == 1
