"""enmf similar --load=model.keras [--items=tea,mug | --users=ana] [--k=10]

The nearest items to each item, as rows of item, similar, score, rank.
Without --items, for every item. With --users, the nearest users.
"""

from typing import Any

from enmf.cli import blocks, filters, inputs, loading, names, outputs
from enmf.cli.options import Flags


def define(flags: Flags) -> None:
    loading.define(flags)
    inputs.define_ids(flags, "items", "The items whose neighbours are wanted.")
    inputs.define_ids(flags, "users", "The users whose neighbours are wanted.")
    flags.add_count("k", "Neighbours in each list.", 10)
    inputs.define_ids(flags, "among", "List only these neighbours.")
    inputs.define_ids(flags, "exclude", "Never list these neighbours.")
    filters.define_rules(flags)
    outputs.define(flags)
    names.define(flags)
    inputs.define_encoding(flags)


def main(flags: Flags) -> None:
    flags.require("load")
    role = "user" if flags.given("users", "users_file") else "item"
    if role == "user":
        flags.forbid(["items", "items_file", "item_names", "where", "max_per"], "with --users")
    outputs.check(flags)
    ranker = loading.ranker(flags)
    similar = ranker.similar_users if role == "user" else ranker.similar_items

    from enmf.ranking.lists import known_codes

    data = ranker.data
    ids, trained = data.users, data.trained_users
    if role == "item":
        ids, trained = data.items, ranker.comparable_items
    query: Any = inputs.read_ids(flags, f"{role}s", role)
    query = ids.ids[trained if query is None else known_codes(ids, query, role, trained)]
    among = filters.allowed(flags, "among", ids, role)
    rules, parts = filters.rules(flags), blocks.of(query, min(flags.k, len(ids)))
    lists = (similar(block, flags.k, among, **rules) for block in parts)
    outputs.write(flags, names.added(flags, data.items, lists))
