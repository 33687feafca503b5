"""Moving rows from one pair of vocabularies to another."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from enmf.errors import InputError
from enmf.interactions.repeats import merged, unmerged
from enmf.interactions.vocabulary import Vocabulary
from enmf.support.arrays import Ints

if TYPE_CHECKING:
    from enmf.interactions.log import Interactions


def recoded(codes: Ints, old: Vocabulary, new: Vocabulary) -> Ints:
    if new == old:
        return codes
    new_codes = new.codes_of(old)[codes]
    if new_codes.min(initial=0) < 0:
        raise InputError(f"the new vocabulary lacks the ID {old.decode(codes[new_codes.argmin()])}")
    return new_codes


def without_idle_ids(log: "Interactions") -> "Interactions":
    users, items = (
        Vocabulary.trusted(ids.ids[np.bincount(codes, minlength=len(ids)) > 0])
        for ids, codes in ((log.users, log.user_codes), (log.items, log.item_codes))
    )
    return log.reindexed(users, items)


def joined(first: "Interactions", second: "Interactions") -> "Interactions":
    """Both logs' events, merged. Where settings or side tables differ, the first log's hold."""
    users, items = first.users.extended(second.users), first.items.extended(second.items)
    parts = [unmerged(log).reindexed(users, items) for log in (first, second)]
    per_second = max(log.ticks_per_second for log in parts)
    fields: dict[str, Any] = {
        "ticks_per_second": per_second,
        "side": second.side.updated(first.side),
    }
    for name in ("user_codes", "item_codes", "ratings", "times", "weights"):
        columns = [getattr(log, name) for log in parts if getattr(log, name) is not None]
        if len(columns) == 1:
            raise InputError(f"only one of the two logs has {name}, so they cannot be joined")
        if columns and name == "times":
            columns = [
                log.times * (per_second // log.ticks_per_second)
                for log in parts
                if log.times is not None
            ]
        fields[name] = np.concatenate(columns) if columns else None
    return merged(replace(parts[0], **fields))
