"""Metrics for the items and the users that had no history, apart from the rest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from enmf.evaluation.held_out import Evaluation, HeldOut
from enmf.evaluation.metrics import OF_ERRORS
from enmf.interactions import Interactions, Vocabulary
from enmf.interactions.splits import targets
from enmf.kernels.cells import Cells
from enmf.kernels.search import Candidates, TopK
from enmf.ranking.rating.scorer import predictor
from enmf.ranking.scorers import Scorer
from enmf.ranking.training_set import TrainingSet
from enmf.support.arrays import Floats, Ints, Mask

PARTS = "new items", "new users", "the rest"


@dataclass(frozen=True, eq=False)
class Strangers(Scorer):
    """What a model answers for people of whom it knows nothing."""

    own: Scorer
    popular: Scorer

    def pairs(self, users: Ints, items: Ints) -> Floats:
        return self.own.pairs(np.full_like(users, -1), items)

    def top_k(self, users: Ints, candidates: Candidates) -> TopK:
        return self.popular.top_k(0 * users, candidates._replace(rows=candidates.rows_of(users)))


def by_part(
    data: TrainingSet,
    scorer: Scorer,
    for_strangers: Callable[[Vocabulary], Scorer],
    test: Interactions,
    exclude: Interactions | None,
    names: Sequence[str],
) -> pd.DataFrame:
    """A row for each part that has test rows. Items are ranked among those of their own part."""
    users, items = data.users.codes_of(test.users), data.items.codes_of(test.items)
    users, items = users[test.user_codes], items[test.item_codes]
    old_user = (users >= 0) & data.trained_users[users]
    old_item = (items >= 0) & data.trained_items[items]
    counts = data.consumed_cells.find(users, items) < 0
    if set(names) - set(OF_ERRORS) and (wanted := targets(test)) is not None:
        counts &= wanted

    def of_known_users(rows: Interactions, among: Mask) -> Evaluation:
        known = data.users, data.items, data.seen, exclude, names
        held_out = HeldOut(rows, *known, consumed=data.consumed)
        return held_out.measure(
            lambda who, some: scorer.top_k(who, some.among(among)),
            predictor(scorer, held_out.seconds),
        )

    def of_new_users(rows: Interactions) -> Evaluation:
        theirs, nothing = for_strangers(rows.users), Cells.empty((len(rows.users), len(data.items)))
        held_out = HeldOut(rows, rows.users, data.items, None, exclude, names, consumed=nothing)
        return held_out.measure(theirs.top_k, theirs.pairs)

    parts: list[tuple[Mask, Callable[[Interactions], Evaluation]]] = [
        (old_user & ~old_item, lambda rows: of_known_users(rows, ~data.trained_items)),
        (~old_user, of_new_users),
        (old_user & old_item, lambda rows: of_known_users(rows, data.trained_items)),
    ]
    found = {}
    for title, (marks, measure) in zip(PARTS, parts, strict=True):
        if np.any(marks & counts):
            rows = test.take(marks & counts).without_idle_ids()
            found[title] = {"users": len(rows.users), "items": len(rows.items), **measure(rows)}
    return pd.DataFrame.from_dict(found, orient="index").rename_axis("part")
