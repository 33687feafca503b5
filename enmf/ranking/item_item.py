"""The scorers of models in which each item of a history votes for others."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from enmf.kernels.cells import Cells
from enmf.kernels.wide_products import sparse_sparse, sparse_wide
from enmf.ranking.scorers import Scorer, require_shapes
from enmf.ranking.training_set import TrainingSet
from enmf.support.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class ItemItem(Scorer):
    """It has nothing for a user but their history, so it serves newcomers just as well."""

    data: TrainingSet

    def of_histories(self, histories: Cells) -> Floats:
        """Every item's score for each row of positives: the sum of what each scores alone."""
        raise NotImplementedError

    def rows(self, users: Ints) -> Floats:
        return self.of_histories(self.data.positives.take_rows(users))

    def for_newcomers(self, newcomers: TrainingSet) -> Scorer:
        return _Histories(self, newcomers.positives)

    def similarity(self, role: str) -> Scorer:
        """An item's votes."""
        if role != "item":
            return super().similarity(role)
        return _Histories(self, Cells.diagonal(len(self.data.items)))

    def explain(self, user: int, item: int) -> dict[str, Any]:
        history = self.data.positives.take_rows(np.array([user])).columns
        votes = self.similarity("item").pairs(history, np.full_like(history, item))
        return {"item": history, "contribution": votes}


@dataclass(frozen=True, eq=False)
class _Histories(Scorer):
    voter: ItemItem
    histories: Cells

    def rows(self, users: Ints) -> Floats:
        return self.voter.of_histories(self.histories.take_rows(users))


@dataclass(frozen=True, eq=False)
class Neighbours(ItemItem):
    """A few votes for each item, as in ItemKNN."""

    voters: Cells
    """For each item of a history, the items that it adds to."""
    votes: Floats

    @classmethod
    def of(cls, data: TrainingSet, nearest: Ints, similarities: Floats, whose: str) -> Neighbours:
        """From each item's nearest ones, which count for the "candidate" or the "history" item."""
        kept = similarities != 0
        voters, candidates = np.nonzero(kept)[0], nearest[kept]
        if whose == "candidate":
            voters, candidates = candidates, voters
        cells, order = Cells.group(voters, candidates, (len(nearest), len(nearest)))
        return cls(data, cells, similarities[kept][order])

    def of_histories(self, histories: Cells) -> Floats:
        return sparse_sparse(histories, self.voters, self.votes)

    def check(self, shape: tuple[int, int]) -> None:
        require_shapes((self.voters, (shape[1], shape[1])), (self.votes, (len(self.voters),)))


@dataclass(frozen=True, eq=False)
class Inverse(ItemItem):
    """EASE's votes, B_ij = -K_ij / K_jj with a zero diagonal, straight from the inverse K."""

    inverse: Floats

    def of_histories(self, histories: Cells) -> Floats:
        scores = sparse_wide(histories, self.inverse)
        scores *= self._scales
        scores[histories.rows, histories.columns] += 1  # Undoes the diagonal's -K_jj / K_jj.
        return scores

    def check(self, shape: tuple[int, int]) -> None:
        require_shapes((self.inverse, (shape[1], shape[1])))

    @cached_property
    def _scales(self) -> Floats:
        diagonal = self.inverse.diagonal()
        return -1 / np.where(diagonal == 0, np.float32(np.inf), diagonal)
