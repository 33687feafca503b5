"""`where` and `max_per`."""

from collections import Counter

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import enmf
from enmf.errors import InputError
from tests.attributes.catalogue import KINDS, products

TABLE = products().set_index("sku")
USERS = ["user-001", "user-002", "user-001"]


def by_hand(ranking, k, kinds, dearest, limits):
    kept, counts = [], Counter()
    for item in ranking:
        row = TABLE.loc[item]
        fits = all(counts[name, row[name]] < most for name, most in limits.items())
        if row["kind"] in kinds and row["price"] <= dearest and fits:
            kept.append(item)
            counts.update((name, row[name]) for name in limits)
    return kept[:k]


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.sampled_from(["blend", "plain", "enmf-ls", "bayes"]),
    st.integers(1, 12),
    st.lists(st.sampled_from(KINDS), min_size=1),
    st.integers(0, 60),
    st.dictionaries(st.sampled_from(["kind", "brand", "price"]), st.integers(1, 3)),
)
def test_every_call_gives_the_whole_ranking_less_what_breaks_a_rule(
    models, name, k, kinds, dearest, limits
):
    model, rules = models[name], {"where": {"kind": kinds, "price": {"max": dearest}}}
    calls = [
        (lambda **more: model.recommend(USERS[0], **more), "item"),
        (lambda **more: model.recommend("nobody", on_unknown="popular", **more), "item"),
        (lambda **more: model.recommend_for({"guest": {"item-005": 5}}, **more), "item"),
        (lambda **more: model.similar_items("item-005", **more), "similar"),
        (lambda k, **more: model.rank({USERS[0]: model.data.items.ids}, **more)[:k], "item"),
    ]
    for call, column in calls:
        expected = by_hand(call(k=999)[column], k, kinds, dearest, limits)
        found = call(k=k, max_per=limits, **rules)
        assert list(found[column]) == expected
        assert list(found["rank"]) == list(range(1, len(found) + 1))


def test_several_users_have_limits_of_their_own(models):
    model = models["enmf-ls"]
    alone = [model.recommend(user, max_per={"kind": 1}) for user in USERS]
    assert list(map(len, alone)) == [4, 4, 4]
    together = model.recommend(USERS, max_per={"kind": 1})
    pd.testing.assert_frame_equal(together, pd.concat(alone, ignore_index=True))


def test_lists_of_labels_flags_dates_and_blanks():
    rows = pd.DataFrame({"user": list("aaaab"), "item": [1, 2, 3, 4, 1]})
    table = pd.DataFrame({
        "item": ["1", "2", "3", "9"],
        "tags": ["x|y", "y", None, "x"],
        "stock": ["true", "false", "true", "true"],
        "launch": pd.to_datetime(["2024-01-01", "2024-06-01", None, "2025-01-01"]),
    })  # fmt: skip
    model = enmf.create("mostpopular")
    model.fit(enmf.Interactions.from_frame(rows).with_side(item_attributes=table), verbose=0)

    def listed(**rules):
        return set(model.recommend("a", exclude_seen=False, **rules)["item"])

    assert listed(where={"tags": "y"}) == {1, 2}
    assert listed(where={"tags": {"not": "x"}}) == {2, 3, 4}
    assert listed(where={"tags": "unheard of"}) == set()
    assert listed(where={"stock": True}) == {1, 3}
    assert listed(where={"launch": {"min": "2024-02-01"}}) == {2}
    assert listed(max_per={"tags": 1}) == {1, 3, 4}


@pytest.mark.parametrize(
    "rules, message",
    [
        ({"where": {"colour": "red"}}, "can use the attributes .*'kind'"),
        ({"where": "kind=tea"}, "must be a dict"),
        ({"where": {"price": "cheap"}}, "holds numbers"),
        ({"where": {"kind": {"min": 1}}}, "labels"),
        ({"where": {"price": {"under": 1}}}, "min and max"),
        ({"max_per": {"brand": 0}}, "at least 1"),
    ],
)
def test_bad_rules(models, rules, message):
    with pytest.raises(InputError, match=message):
        models["enmf-ls"].recommend(USERS[0], **rules)


def test_rules_need_attributes():
    model = enmf.create("mostpopular")
    model.fit(enmf.interactions.demo().to_frame(), verbose=0)
    with pytest.raises(InputError, match="item_attributes"):
        model.recommend(where={"kind": "tea"})
