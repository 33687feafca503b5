"""From users' filters to candidates, and from top-k arrays to a table of results."""

import numbers
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.internals import create_dataframe_from_blocks

from enmf.errors import InputError
from enmf.interactions import Interactions, Vocabulary, pair_columns
from enmf.ops import Candidates, Cells, TopK
from enmf.support.arrays import Ints, Mask

RECOMMENDATIONS = pd.Index(["user", "item", "score", "rank"])
_PLACES = [np.array([place]) for place in range(4)]


def candidates(
    k: int, owners: Vocabulary, catalogue: Vocabulary, excluded: Cells, items: Any, exclude: Any
) -> Candidates:
    """Apply an allow list (`items`) and a deny list or table of pairs (`exclude`)."""
    if not (isinstance(k, int | numbers.Integral) and k >= 1):
        raise InputError(f"k must be a whole number, at least 1, not {k!r}")
    allowed = None if items is None else _marks(catalogue, items)
    if isinstance(exclude, Interactions):
        exclude = exclude.to_frame()
    if isinstance(exclude, pd.DataFrame):
        users, denied = pair_columns(exclude)
        pairs = owners.encode(users), catalogue.encode(denied)
        excluded = excluded.union(Cells.from_pairs(*pairs, excluded.shape))
    elif exclude is not None:
        permitted = ~_marks(catalogue, exclude)
        allowed = permitted if allowed is None else allowed & permitted
    return Candidates(int(k), excluded, allowed)


def _marks(catalogue: Vocabulary, ids: Any) -> Mask:
    marks = np.zeros(len(catalogue) + 1, bool)  # Unknown IDs land on the spare last place.
    marks[catalogue.encode(ids)] = True
    return marks[:-1]


def as_frame(
    lists: TopK,
    owners: Vocabulary,
    owner_codes: Ints,
    catalogue: Vocabulary,
    columns: pd.Index = RECOMMENDATIONS,
) -> pd.DataFrame:
    """One row for each listed item: whose list it is in, the item, its score and its rank."""
    filled = lists.items >= 0
    rows, places = filled.nonzero()
    values = (
        owners.column(owner_codes[rows]),
        catalogue.column(lists.items[filled]),
        lists.scores[filled],
        places + 1,
    )
    # The DataFrame constructor would take longer than the whole search for one user.
    blocks = [
        (one[None] if isinstance(one, np.ndarray) else one, place)
        for one, place in zip(values, _PLACES, strict=True)
    ]
    return create_dataframe_from_blocks(blocks, pd.RangeIndex(len(rows)), columns.view())


def as_list(ids: Any) -> list[Any]:
    """One ID or many, as a list. Text is one ID, not its characters."""
    if isinstance(ids, str | bytes) or not np.iterable(ids):
        return [ids]
    return ids.tolist() if hasattr(ids, "tolist") else list(ids)


def known_codes(vocabulary: Vocabulary, ids: Any, role: str, trained: Mask | None = None) -> Ints:
    """The codes of IDs that must all be known."""
    ids = ids if hasattr(ids, "dtype") and np.ndim(ids) else as_list(ids)
    codes = vocabulary.encode(ids)
    unknown = codes < 0 if trained is None else (codes < 0) | ~trained[codes]
    if unknown.any():
        raise InputError(describe_unknown(as_list(ids), unknown, role))
    return codes


def describe_unknown(ids: list[Any], unknown: Mask, role: str) -> str:
    first, others = ids[int(unknown.argmax())], int(unknown.sum()) - 1
    return f"the {role} {first!r} is not in the training data" + (
        f" (nor are {others:,} more)" if others else ""
    )
