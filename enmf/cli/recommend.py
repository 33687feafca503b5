"""enmf recommend --load=model.keras [--users=ana,bob] [--k=10]

Each user's best items, as rows of user, item, score, rank. Without --users, for everyone. With
--history, --histories or --user_attributes, for people whom the model was not trained on.
"""

import logging
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from enmf.cli import blocks, filters, inputs, loading, names, outputs
from enmf.cli.options import Flags
from enmf.errors import InputError

if TYPE_CHECKING:
    from enmf.ranking.ranker import Ranker

logger = logging.getLogger("enmf")


def define(flags: Flags) -> None:
    loading.define(flags)
    inputs.define_ids(flags, "users", "Whom to recommend to.")
    flags.add_count("k", "Items in each list.", 10)
    flags.add_choice(
        "on_unknown",
        "For a user without training data: an error, the most popular items, or no list.",
        ["raise", "popular", "skip"],
    )
    flags.add_list("recent", "What the one user of --users has chosen since, oldest first.")
    flags.add_list("history", "The items of one new person, oldest first, who is listed as guest.")
    flags.add_paths("histories", "A log of new people's items.")
    inputs.define_people(flags)
    inputs.define_ids(flags, "items", "List only these items.")
    inputs.define_ids(flags, "exclude", "Never list these items.")
    flags.add_paths("exclude_pairs", "A log of user-item pairs that are never listed.")
    flags.add_switch("exclude_seen", "--noexclude_seen also lists a user's own items.", True)
    filters.define_rules(flags)
    outputs.define(flags)
    names.define(flags)
    inputs.define_reader(flags)


def main(flags: Flags) -> None:
    flags.require("load")
    if newcomers := flags.given("history", "histories", "user_attributes"):
        flags.forbid(
            ["users", "users_file", "on_unknown", "recent"],
            f"with --{newcomers[0]}",
        )
    if flags.history is not None:
        flags.forbid(["histories", "user_attributes"], "with --history")
    if flags.histories is None:
        flags.forbid(["min_rating"], "without --histories")
        if flags.exclude_pairs is None:
            flags.forbid(inputs.READER_FLAGS, "without --histories or --exclude_pairs")
    outputs.check(flags)
    ranker = loading.ranker(flags)
    reading = ranker.data.reading
    denied = flags.exclude_pairs and inputs.read_log(flags, flags.exclude_pairs, reading)
    options = {
        "k": flags.k,
        "exclude_seen": flags.exclude_seen,
        "items": filters.allowed(flags, "items", ranker.data.items, "item"),
        "exclude": denied and denied.to_frame(),
        **filters.rules(flags),
    }
    lists = (_for_newcomers if newcomers else _for_users)(flags, ranker, options)
    outputs.write(flags, names.added(flags, ranker.data.items, lists))


def _for_users(flags: Flags, ranker: Ranker, options: dict[str, Any]) -> Iterator[pd.DataFrame]:
    data = ranker.data
    users: Any = inputs.read_ids(flags, "users", "user")
    if flags.recent is not None:
        if users is None or len(users) != 1:
            raise InputError("--recent needs --users with one user")
        yield ranker.recommend(users, on_unknown=flags.on_unknown, recent=flags.recent, **options)
        return
    if users is None:
        users = data.users.ids[data.trained_users]
    else:
        codes = data.users.encode(users)
        if len(unknown := np.flatnonzero((codes < 0) | ~data.trained_users[codes])):
            if flags.on_unknown == "raise":  # Before the first list is out.
                ranker.recommend([users[place] for place in unknown])
            fate = "get popular items" if flags.on_unknown == "popular" else "were skipped"
            logger.warning(f"{len(unknown):,} of {len(users):,} users are unknown, and {fate}")
    for block in blocks.of(users, min(flags.k, len(ranker.data.items))):
        yield ranker.recommend(block, on_unknown=flags.on_unknown, **options)


def _for_newcomers(flags: Flags, ranker: Ranker, options: dict[str, Any]) -> Iterator[pd.DataFrame]:
    if flags.history is not None:
        if (ranker.data.items.encode(flags.history) < 0).all():
            logger.warning("No item of --history is known, so these are the popular ones")
        yield ranker.recommend_for({"guest": flags.history}, **options)
        return
    described = inputs.read_people(flags)
    if flags.histories is None:
        yield ranker.recommend_for(user_attributes=described, **options)
        return
    log = inputs.read_log(flags, flags.histories, ranker.data.reading)
    for people in blocks.of(range(len(log.users)), min(flags.k, len(ranker.data.items))):
        rows = (log.user_codes >= people.start) & (log.user_codes < people.stop)
        yield ranker.recommend_for(log.take(rows), **options)
    if described is not None:
        lists = ranker.recommend_for(user_attributes=described, **options)
        yield lists[log.users.encode(lists["user"]) < 0]
