"""What a log's rows mean reaches the lists, and test data must speak of the model's IDs."""

import numpy as np
import pandas as pd
import pytest

import enmf
from enmf import InputError, Interactions


def fitted(frame, **options):
    model = enmf.create("mostpopular")
    model.fit(Interactions.from_frame(frame, **options), verbose=0)
    return model


def test_what_most_users_disliked_is_not_recommended_first():
    rows = [(user, "bad", 0) for user in range(20)] + [(0, "good", 1), (20, "other", 1)]
    model = fitted(pd.DataFrame(rows, columns=["user", "item", "label"]))
    assert model.recommend(20)["item"].tolist() == ["good", "bad"]
    assert "bad" not in model.recommend(1)["item"].tolist()


def test_a_viewed_item_is_listed_and_scored_and_a_bought_one_is_not():
    events = pd.DataFrame({"user": "ana", "item": ["tea", "mug"], "event": ["view", "buy"]})
    model = fitted(events, event_weights={"view": 1, "buy": 10}, consumed=["buy"])
    assert model.recommend("ana")["item"].tolist() == ["tea"]
    assert model.recommend_for(events)["item"].tolist() == ["tea"]
    assert model.evaluate(events[:1].assign(event="buy"), metrics=["hr@1"])[1] == 1


def test_test_data_with_other_ids_is_refused():
    frame = pd.DataFrame({"user": [1, 0, 0], "item": ["007", "008", "009"]})
    model, test = fitted(frame), Interactions.from_frame(frame.assign(user=[0, 1, 1]))
    assert model.evaluate(test, metrics=["hr@2"])[1] == 1
    with pytest.raises(InputError, match="positions"):
        model.evaluate(test.to_sparse())
    with pytest.raises(InputError, match="no item ID matches"):
        model.evaluate(test.to_frame().astype(np.int64))
