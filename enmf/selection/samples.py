"""What lists are like, beyond their metrics: how varied, how popular, and a few examples."""

from typing import Any, NamedTuple

import numpy as np

from enmf.interactions import Interactions
from enmf.interactions.splits import targets

LENGTH = 10
_PEOPLE = 4


class Person(NamedTuple):
    user: Any
    history: list[Any]
    """The latest first."""
    held_out: list[Any]


class Lists(NamedTuple):
    coverage: float
    """The share of the catalogue that is in some list."""
    popular: float
    """The share of the listed items that are among the most popular tenth."""
    examples: dict[Any, list[Any]]
    """The list of each of `people`."""


def people(train: Interactions, test: Interactions) -> list[Person]:
    """A few test users, drawn without regard to how any model did."""

    def items_of(user: Any, log: Interactions) -> list[Any]:
        rows = np.flatnonzero(log.user_codes == log.users.encode([user])[0])
        if log.times is not None:
            rows = rows[np.argsort(log.times[rows], kind="stable")]
        return list(log.items.decode(log.item_codes[rows[::-1]]))

    wanted = targets(test)
    test = test if wanted is None else test.take(wanted)
    codes = np.unique(test.user_codes)
    codes = codes[train.users.codes_of(test.users)[codes] >= 0]
    drawn = test.users.decode(np.random.default_rng(0).permutation(codes)[:_PEOPLE])
    return [Person(user, items_of(user, train), items_of(user, test)) for user in drawn]


def lists_of(model: Any, test: Interactions, shown: list[Person], **options: Any) -> Lists:
    """Of the test users. `options` are those of `recommend`."""
    users = test.users.decode(np.unique(test.user_codes))
    lists = model.recommend(users, k=LENGTH, on_unknown="skip", **options)
    codes, popularity = model.data.items.encode(lists["item"]), model.data.popularity
    leaders = np.argsort(popularity, kind="stable")[-max(1, len(popularity) // 10) :]
    examples = {one.user: lists["item"][lists["user"] == one.user].tolist() for one in shown}
    popular = np.count_nonzero(np.isin(codes, leaders)) / max(len(codes), 1)
    return Lists(len(np.unique(codes)) / len(popularity), float(popular), examples)
