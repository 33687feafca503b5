"""Which simple rules a model has to beat on a log."""

import numpy as np

from enmf.interactions import Interactions
from enmf.interactions.rows import mask_of
from enmf.interactions.splits import targets
from enmf.interactions.trend import has_clock

BASELINES = ("buy-again", "trending", "mostpopular", "biases", "globalmean")
COMMON_REPEATS = 0.05
"""From this share of repeats on, lists that include them are worth measuring too."""


def list_baselines(log: Interactions, *, exclude_seen: bool) -> list[str]:
    """Those that differ on this log. Among new items, `buy-again` has only those just viewed."""
    again = not exclude_seen or (log.consumed is not None and log.times is not None)
    return ["buy-again"] * again + ["trending"] * has_clock(log) + ["mostpopular"]


def share_of_repeats(train: Interactions, test: Interactions) -> float:
    """Among the test pairs that count, of users with a history, the share already consumed."""
    users = train.users.codes_of(test.users)[test.user_codes]
    items = train.items.codes_of(test.items)[test.item_codes]
    counted = np.append(mask_of(train.user_codes, len(train.users)), False)[users]
    if (wanted := targets(test)) is not None:
        counted &= wanted
    theirs = mask_of(users[counted], len(train.users))[train.user_codes]
    if train.consumed is not None:
        theirs &= train.consumed
    width = np.int64(len(train.items) + 1)  # An unknown item's -1 must not name another pair.
    earlier = train.user_codes[theirs] * width + train.item_codes[theirs]
    repeated = np.isin(users[counted] * width + items[counted], earlier)
    return float(repeated.mean()) if len(repeated) else 0.0
