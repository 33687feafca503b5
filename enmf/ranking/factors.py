"""The scorer of every model whose score is an inner product."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from enmf.kernels.search import Candidates, ItemIndex, TopK
from enmf.ranking.scorers import Scorer, Unsupported, require_shapes
from enmf.ranking.training_set import TrainingSet
from enmf.support.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class FoldIn:
    """How a factor model finds the rows of people whom it was not trained on."""

    def rows(self, newcomers: TrainingSet) -> Floats:
        raise Unsupported("can recommend only to users it was trained on")

    def explain(self, user: int, item: int) -> dict[str, Any]:
        return Scorer().explain(user, item)

    def variances(self, users: Ints, items: Ints, centres: Floats) -> Floats:
        return Scorer().variances(users, items, centres)

    def check(self, shape: tuple[int, int]) -> None:
        """As `Scorer.check`."""


@dataclass(frozen=True, eq=False)
class SameRow(FoldIn):
    """For a model that has the same scores for everyone."""

    row: Floats

    def rows(self, newcomers: TrainingSet) -> Floats:
        return np.tile(self.row, (len(newcomers.users), 1))


@dataclass(frozen=True, eq=False)
class Factors(Scorer):
    """One row a user and one row an item, whose inner product is the pair's score."""

    users: Floats
    items: Floats
    fold_in: FoldIn = field(default_factory=FoldIn)
    biases: int = 0
    """How many of the last columns hold biases, which say nothing of taste."""
    centred: bool = False
    """Whether all vectors share a level, which would make them all look alike."""
    index_of: Callable[[Floats], Any] = field(default=ItemIndex, metadata={"saved": False})
    """Makes what searches the items."""

    def pairs(self, users: Ints, items: Ints) -> Floats:
        scores, size = np.empty(len(users), np.float32), 1 << 16
        for part in (slice(start, start + size) for start in range(0, len(users), size)):
            np.einsum(
                "ij,ij->i", self.users[users[part]], self.items[items[part]], out=scores[part]
            )
        return scores

    def rows(self, users: Ints) -> Floats:
        return self.users[users] @ self.items.T

    def top_k(self, users: Ints, candidates: Candidates) -> TopK:
        return self._index.search(self.users, users, candidates)

    def for_newcomers(self, newcomers: TrainingSet) -> Factors:
        rows = np.asarray(self.fold_in.rows(newcomers), np.float32)
        require_shapes((rows, (len(newcomers.users), self.items.shape[1])))
        return self.for_users(rows)

    def for_users(self, rows: Floats) -> Factors:
        """The same items, for other users' rows."""
        scorer = Factors(rows, self.items)
        vars(scorer)["_index"] = self._index
        return scorer

    def balanced(self) -> tuple[Floats, Floats]:
        """The two tables with columns of equal lengths, which changes no score."""
        lengths = np.linalg.norm(self.users, axis=0), np.linalg.norm(self.items, axis=0)
        used = (lengths[0] > 0) & (lengths[1] > 0)
        ratio = np.sqrt(np.where(used, lengths[1], 1) / np.where(used, lengths[0], 1))
        return self.users * ratio, self.items / ratio

    def embeddings(self) -> tuple[Floats, Floats]:
        """User and item vectors to compare with their own kind."""
        users, items = (one[:, : one.shape[1] - self.biases] for one in self.balanced())
        if self.centred:
            return users - users.mean(axis=0), items - items.mean(axis=0)
        return users, items

    def similarity(self, role: str) -> Scorer:
        """The cosine of the embeddings."""
        if self.biases == self.items.shape[1]:
            return super().similarity(role)
        vectors = self.embeddings()[role == "item"]
        units = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)
        return Factors(units, units, index_of=self.index_of)

    def explain(self, user: int, item: int) -> dict[str, Any]:
        return self.fold_in.explain(user, item)

    def variances(self, users: Ints, items: Ints, centres: Floats) -> Floats:
        return self.fold_in.variances(users, items, centres)

    def check(self, shape: tuple[int, int]) -> None:
        dim = self.items.shape[-1]
        require_shapes((self.users, (shape[0], dim)), (self.items, (shape[1], dim)))
        self.fold_in.check(shape)

    @cached_property
    def _index(self) -> Any:
        return self.index_of(self.items)
