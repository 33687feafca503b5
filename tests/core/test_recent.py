"""`recommend(recent=)` for models that ignore order: it is `recommend_for` on all the rows."""

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import enmf
from tests.small import DIM, small_log


@pytest.mark.parametrize("name", ["enmf-ls", "itemknn", "userreg", "buy-again"])
def test_recent_rows_join_the_history(name):
    rows = small_log().to_frame()[["user", "item", "rating"]]
    model = enmf.create(name, **({"dim": DIM} if name in ("enmf-ls", "userreg") else {}))
    model.fit(enmf.Interactions.from_frame(rows, min_rating=3), epochs=2, verbose=0)
    user = rows["user"][0]
    own = rows[rows["user"] == user]
    new, other = sorted(set(rows["item"]) - set(own["item"]))[:2]
    regretted = own["item"][own["rating"] >= 3].iloc[0]
    recent = {new: 5, other: 1, regretted: 1}
    everything = dict(zip(own["item"], own["rating"], strict=True)) | recent
    for seen in True, False:
        expected = model.recommend_for({user: everything}, exclude_seen=seen)
        table = pd.DataFrame({"user": user, "item": list(recent), "rating": list(recent.values())})
        for form in recent, {user: recent}, table:
            assert_frame_equal(model.recommend(user, exclude_seen=seen, recent=form), expected)
    assert_frame_equal(model.recommend(user, recent=[]), model.recommend(user))
