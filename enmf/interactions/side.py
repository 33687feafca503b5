"""Side information: attributes of users and items, and named links.

It is kept by raw ID and aligned on demand, so it outlives any split, filter or recoding.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd
from scipy import sparse

from enmf.arrays import Ints
from enmf.errors import InputError
from enmf.interactions.columns import role_of, spelling
from enmf.interactions.vocabulary import Vocabulary

_OTHER_USERS = ("user", "friend", "trustee", "trusted", "followee", "follow")


@dataclass(frozen=True, eq=False)
class Attributes:
    """A row of features for each ID."""

    ids: Vocabulary
    names: tuple[str, ...]
    matrix: sparse.csr_array

    def aligned(self, ids: Vocabulary) -> sparse.csr_array:
        return _selector(self.ids.codes_of(ids), len(self.ids)) @ self.matrix


@dataclass(frozen=True, eq=False)
class Link:
    """Directed, weighted edges from users or items to users, items or categories."""

    source: Literal["user", "item"]
    target: Literal["user", "item", "category"]
    sources: Vocabulary
    targets: Vocabulary
    matrix: sparse.csr_array

    def aligned(self, users: Vocabulary, items: Vocabulary) -> sparse.csr_array:
        known = {"user": users, "item": items, "category": self.targets}
        rows = _selector(self.sources.codes_of(known[self.source]), len(self.sources))
        columns = _selector(self.targets.codes_of(known[self.target]), len(self.targets))
        return (rows @ self.matrix @ columns.T).tocsr().sorted_indices()


@dataclass(frozen=True, eq=False)
class Side:
    user_attributes: Attributes | None = None
    item_attributes: Attributes | None = None
    links: Mapping[str, Link] = field(default_factory=dict)

    @property
    def names(self) -> frozenset[str]:
        tables = ("user_attributes", "item_attributes")
        return frozenset([*(name for name in tables if getattr(self, name)), *self.links])

    def updated(self, other: "Side") -> "Side":
        return Side(
            other.user_attributes or self.user_attributes,
            other.item_attributes or self.item_attributes,
            {**self.links, **other.links},
        )

    def require(self, name: str) -> None:
        if name not in self.names:
            raise InputError(f"this log has no {name}; add it with with_side()")


def attributes(frame: pd.DataFrame, role: str) -> Attributes:
    blocks, names = [], []
    for name in frame.columns[1:]:
        column = frame[name]
        if column.dtype.kind in "biuf":
            values = column.astype(float)
            part = ((values - values.min()) / (values.max() - values.min())).fillna(0).to_frame()
        else:
            part = column.astype(str).str.get_dummies("|").add_prefix(f"{name}=")
        blocks.append(sparse.csr_array(part.to_numpy(np.float32)))
        names += list(part.columns)
    return Attributes(Vocabulary(frame.iloc[:, 0]), tuple(names), sparse.hstack(blocks, "csr"))


def link(frame: pd.DataFrame, name: str) -> Link:
    sources, rows = Vocabulary.factorize(frame.iloc[:, 0])
    targets, columns = Vocabulary.factorize(frame.iloc[:, 1])
    matrix = sparse.csr_array((np.ones(len(rows), np.float32), (rows, columns)))
    matrix.data[:] = 1
    social = spelling(frame.columns[1]).startswith(_OTHER_USERS)
    source = "item" if role_of(frame.columns[0]) == "item" else "user"
    return Link(source, "user" if social else "category", sources, targets, matrix)


def _selector(codes: Ints, width: int) -> sparse.csr_array:
    known = codes >= 0
    starts = np.append(0, np.cumsum(known)).astype(np.int32)
    return sparse.csr_array(
        (np.ones(starts[-1], np.float32), codes[known], starts), (len(codes), width)
    )
