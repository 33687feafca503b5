"""Turning a table of edges, such as who trusts whom, into a sparse matrix."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy import sparse

from enmf.errors import InputError
from enmf.interactions.attribute_columns import indicator, labels, selector
from enmf.interactions.reading.ids import encoded
from enmf.interactions.reading.names import role_of, spelling
from enmf.interactions.reading.quantities import numbers
from enmf.interactions.reading.table import cells_of
from enmf.interactions.repeats import last_of_each
from enmf.interactions.vocabulary import Vocabulary

End = Literal["user", "item", "category"]

_SOCIAL = ("trust", "friend", "follow", "social")
_USUAL_SOURCES: dict[str, End] = {"compliments": "user", "category": "item", "city": "item"}
_WEIGHTS = ("weight", "value", "strength", "trust", "trustvalue")


@dataclass(frozen=True, eq=False)
class Link:
    """Directed, weighted edges.

    `source` is "user" or "item". `target` is one of those, or "category" for anything else, such
    as a city. `matrix` has a row for each of `sources` and a column for each of `targets`.
    """

    source: End
    target: End
    sources: Vocabulary
    targets: Vocabulary
    matrix: sparse.csr_array

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, name: str) -> Link:
        """Edges from the first two columns, weighted by a third if that is named as a weight."""
        if frame.shape[1] < 2:
            raise InputError("a link needs two columns, such as user and friend")
        first, second = frame.iloc[:, 0], frame.iloc[:, 1]
        if _end(first.name) is None and _end(second.name) is not None:
            first, second = second, first
        source, target = _ends(name, first.name, second.name)

        sources, rows = encoded(first)
        if target == "category":
            targets, by_row = labels(second)
            edges, columns = by_row.nonzero()
        else:
            targets, columns = encoded(second)
            edges = np.arange(len(frame))
        rows, shape = rows[edges], (len(sources), len(targets))

        weighted = [c for c in frame.columns[2:] if c == 2 or spelling(c) in _WEIGHTS]
        if not weighted:
            return cls(source, target, sources, targets, indicator(rows, columns, *shape))
        weights = numbers(cells := cells_of(frame[weighted[0]]))
        valid = (weights >= 0) & (weights <= np.finfo(np.float32).max)
        cells.require(valid, "is negative, or not a finite number")
        weights = weights[edges].astype(np.float32)
        pairs, distinct = pd.factorize(rows.astype(np.int64) * shape[1] + columns)
        last = last_of_each(pairs, len(distinct), None)
        matrix = sparse.csr_array((weights[last], (rows[last], columns[last])), shape)
        return cls(source, target, sources, targets, matrix)

    def aligned(self, users: Vocabulary, items: Vocabulary) -> sparse.csr_array:
        """The edges by a log's codes, less those that touch a user or item outside it."""
        ids = {"user": users, "item": items, "category": self.targets}
        rows = selector(self.sources.codes_of(ids[self.source]), len(self.sources))
        columns = selector(self.targets.codes_of(ids[self.target]), len(self.targets))
        return (rows @ self.matrix @ columns.T).tocsr().sorted_indices()


def _end(column: object) -> End | None:
    """What a column's name says it holds."""
    plain = spelling(column).rstrip("12")
    if role_of(plain) == "user" or plain.startswith(_SOCIAL) or plain.endswith(("user", "userid")):
        return "user"
    return "item" if role_of(plain) == "item" or plain.endswith(("item", "itemid")) else None


def _ends(name: str, first: object, second: object) -> tuple[End, End]:
    source, target = _end(first), _end(second)
    if spelling(name).startswith(_SOCIAL) and source != "item" and target is None:
        return "user", "user"
    source = source or _USUAL_SOURCES.get(name)
    if source is None:
        raise InputError(
            f"the columns {first!r} and {second!r} do not say what is linked; "
            "name them like user and friend, or item and city"
        )
    # Beside an item, "artist" or "album" is something that items share, not another item.
    if source == "item" and "item" not in spelling(second) and target == "item":
        target = "item" if spelling(first).rstrip("12") == spelling(second).rstrip("12") else None
    return source, target or "category"
