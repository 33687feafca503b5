"""From top-k arrays to a table of results, and from IDs to codes."""

import functools
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.internals import create_dataframe_from_blocks

from enmf.errors import InputError
from enmf.interactions import Vocabulary
from enmf.kernels.search import TopK
from enmf.support.arrays import Array, Floats, Ints, Mask

RECOMMENDATIONS = "user", "item", "score", "rank"


class Lists(NamedTuple):
    """Lists of codes, with what turns them into IDs."""

    best: TopK
    owners: Vocabulary
    owner_codes: Ints
    catalogue: Vocabulary

    def frame(self, columns: tuple[str, ...] = RECOMMENDATIONS) -> pd.DataFrame:
        """One row for each listed item: whose list it is in, the item, its score and its rank."""
        filled = self.best.items >= 0
        rows, places = filled.nonzero()
        values = (
            self.owners.column(self.owner_codes[rows]),
            self.catalogue.column(self.best.items[filled]),
            self.best.scores[filled],
            places + 1,
        )
        return frame_of(columns, values)

    def entries(self) -> tuple[Array, Floats]:
        """The frame's items and scores. For one user, the frame costs as much as the search."""
        filled = self.best.items >= 0
        return self.catalogue.decode(self.best.items[filled]), self.best.scores[filled]


def frame_of(names: tuple[Hashable, ...], columns: Sequence[Any]) -> pd.DataFrame:
    """A frame of new arrays. Its constructor would take longer than the search for one user."""
    index, places = _layout(names)
    blocks = [
        (one[None] if isinstance(one, np.ndarray) else one, place)
        for one, place in zip(columns, places, strict=True)
    ]
    return create_dataframe_from_blocks(blocks, pd.RangeIndex(len(columns[0])), index.view())


@functools.lru_cache(maxsize=32)
def _layout(names: tuple[Hashable, ...]) -> tuple[pd.Index, list[Ints]]:
    return pd.Index(names), [np.array([place]) for place in range(len(names))]


def as_list(ids: Any) -> list[Any]:
    """One ID or many, as a list. Text is one ID, not its characters."""
    if type(ids) is list:
        return ids
    if isinstance(ids, str | bytes | int):
        return [ids]
    if hasattr(ids, "numpy"):  # A tensor.
        ids = np.asarray(ids.numpy())
    if isinstance(ids, Mapping) or len(getattr(ids, "shape", ())) > 1:
        raise InputError(f"expected an ID or a flat list of IDs, not a {type(ids).__name__}")
    if hasattr(ids, "tolist") and not isinstance(ids, np.floating):
        return as_list(ids.tolist())
    return list(ids) if np.iterable(ids) else [ids]


def known_codes(vocabulary: Vocabulary, ids: Any, role: str, trained: Mask | None = None) -> Ints:
    """The codes of IDs that must all be known."""
    ids = ids if isinstance(ids, pd.Series | np.ndarray) and ids.ndim else as_list(ids)
    codes = vocabulary.encode(ids)
    unknown = codes < 0 if trained is None else (codes < 0) | ~trained[codes]
    if unknown.any():
        raise InputError(describe_unknown(as_list(ids), unknown, role))
    return codes


def owners_of(ids: list[Any], codes: Ints, known: Vocabulary) -> tuple[Vocabulary, Ints]:
    """A vocabulary of `ids`, which are text if the `known` ones are, and their codes in it."""
    spelled = [one if code < 0 else known.ids[code] for one, code in zip(ids, codes, strict=True)]
    owners, places = Vocabulary.factorize([known.ids[0], *spelled])
    return owners, places[1:]


def describe_unknown(ids: list[Any], unknown: Mask, role: str) -> str:
    first, others = ids[int(unknown.argmax())], int(unknown.sum()) - 1
    return f"the {role} {first!r} is not in the training data" + (
        f" (nor are {others:,} more)" if others else ""
    )
