"""`Scorer`: the part of a `Ranker` that differs between models."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from enmf.errors import InputError
from enmf.kernels.search import Candidates, TopK, top_k_in_blocks
from enmf.ranking.training_set import TrainingSet
from enmf.support.arrays import Floats, Ints

_SCORES_PER_BLOCK = 1 << 23


class Unsupported(InputError):
    """A call that a scorer cannot answer. The `Ranker` puts the model's name in front."""


@dataclass(frozen=True, eq=False)
class Scorer:
    """Scores on codes. A subclass defines `rows`, and whatever else it can do or do faster.

    It never changes. One whose fields are arrays, `Cells`, numbers and the training set is saved
    as it is, if `enmf.registry.SCORERS` names it.
    """

    def rows(self, users: Ints) -> Floats:
        """Every item's score for each user."""
        raise NotImplementedError

    def pairs(self, users: Ints, items: Ints) -> Floats:
        """The score of each (users[j], items[j])."""
        distinct, places = np.unique(users, return_inverse=True)
        scores, start, size = np.empty(len(users), np.float32), 0, 1
        while start < len(distinct):
            rows = self.rows(distinct[start : start + size])
            here = (places >= start) & (places < start + size)
            scores[here] = rows[places[here] - start, items[here]]
            start, size = start + size, max(1, _SCORES_PER_BLOCK // rows.shape[1])
        return scores

    def top_k(self, users: Ints, candidates: Candidates) -> TopK:
        return top_k_in_blocks(self.rows, users, candidates)

    def for_newcomers(self, newcomers: TrainingSet) -> Scorer:
        """The scorer whose users are these people, whom the model was not trained on."""
        raise Unsupported("can recommend only to users it was trained on")

    def with_recent(self, users: Ints, recent: TrainingSet, both: TrainingSet) -> Scorer:
        """`for_newcomers(both)`, which joins the histories of `users` with their `recent` rows.

        A user whose code is -1 has only the recent ones.
        """
        return self.for_newcomers(both)

    def similarity(self, role: str) -> Scorer:
        """The scorer of how alike two items are or, with the role "user", two users."""
        raise Unsupported(f"has no {role} vectors to compare; enmf-ls has")

    def new_items(self) -> Ints:
        """The items without a history that are scored from their attributes."""
        return np.empty(0, np.int32)

    def vectors(self) -> Scorer:
        """The `Factors` behind the scores, if there are any."""
        return self

    def explain(self, user: int, item: int) -> dict[str, Any]:
        """Columns with a row for each part of a score: its `contribution` and its `item` code.

        The code is -1 for a part that comes from no item.
        """
        raise Unsupported("cannot explain its scores; enmf-ls can")

    def variances(self, users: Ints, items: Ints, centres: Floats) -> Floats:
        """How far each pair's standardised rating may lie from its predicted one."""
        raise Unsupported("gives no intervals; userreg-bayes does")

    def check(self, shape: tuple[int, int]) -> None:
        """Raise a `ValueError` unless the arrays fit so many users and items.

        They may come from a file, and the kernels trust every index.
        """


def require_shapes(*found_and_wanted: tuple[Any, tuple[int, ...]]) -> None:
    for found, wanted in found_and_wanted:
        if found.shape != wanted:
            raise ValueError(f"an array of shape {found.shape} should have the shape {wanted}")
