"""Which items may be listed: `k`, `exclude_seen`, `items`, `exclude`, `where` and `max_per`."""

import numbers
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from enmf.errors import InputError, Option
from enmf.interactions import Attributes, Interactions, Vocabulary, pair_columns
from enmf.kernels.cells import Cells
from enmf.kernels.search import Candidates, TopK, tie_ranks
from enmf.ranking.conditions import Quotas, meeting
from enmf.ranking.lists import as_list
from enmf.ranking.scorers import Scorer
from enmf.support.arrays import Ints, Mask


class Pairs(NamedTuple):
    """Items that are allowed or denied for one user each."""

    users: Any
    items: Ints

    def keys(self, owners: Vocabulary, codes: Ints, width: int) -> Ints:
        """Each pair as `place * width + item`, for the place of its user among sorted `codes`."""
        users = owners.encode(self.users)
        places = np.searchsorted(codes, users).clip(max=len(codes) - 1)
        return (places * width + self.items)[(codes[places] == users) & (self.items >= 0)]


@dataclass(frozen=True)
class Filters:
    k: int
    exclude_seen: bool = True
    allowed: Mask | None = None
    allowed_pairs: Pairs | None = None
    denied_pairs: Pairs | None = None
    quotas: Quotas | None = None

    @classmethod
    def of(
        cls, catalogue: Vocabulary, k: int, exclude_seen: bool, items: Any, exclude: Any
    ) -> Filters:
        """`items` and `exclude` are each IDs, `{user: [items]}`, or pairs in any table."""
        if not (isinstance(k, int | numbers.Integral) and k >= 1):
            raise InputError(f"k must be a whole number, at least 1, not {k!r}")
        if not isinstance(exclude_seen, int | np.bool_):
            raise InputError(f"exclude_seen must be True or False, not {exclude_seen!r}")
        allowed, allowed_pairs = _parsed("items", items, catalogue)
        denied, denied_pairs = _parsed("exclude", exclude, catalogue)
        if denied is not None:
            allowed = ~denied if allowed is None else allowed & ~denied
        return cls(int(k), bool(exclude_seen), allowed, allowed_pairs, denied_pairs)

    def among(self, items: Mask) -> Filters:
        return replace(self, allowed=items if self.allowed is None else items & self.allowed)

    def by_attributes(self, table: Attributes | None, where: Any, max_per: Any) -> Filters:
        """`table` has a row for each item."""
        met, quotas = meeting(where, table), Quotas.of(max_per, table)
        filters = self if met is None else self.among(met)
        return filters if quotas is None else replace(filters, quotas=quotas)

    def lists(self, scorer: Scorer, owners: Vocabulary, seen: Cells, users: Ints) -> TopK:
        """The lists of `users`, who are codes of `owners` and rows of `seen`."""
        if self.quotas is None:
            return self._best(scorer, owners, seen, users)

        def search(some: Ints, depth: int, still_open: Mask | None) -> TopK:
            filters = self if still_open is None else self.among(still_open)
            return replace(filters, k=depth)._best(scorer, owners, seen, some)

        return self.quotas.lists(search, users, min(self.k, seen.shape[1]))

    def _best(self, scorer: Scorer, owners: Vocabulary, seen: Cells, users: Ints) -> TopK:
        candidates = Candidates(self.k, seen, self.allowed, repeats=not self.exclude_seen)
        width = seen.shape[1]
        if not len(users):
            return TopK.unset(0, min(self.k, width))
        if self.allowed_pairs is None and self.denied_pairs is None:
            if self.exclude_seen:
                return scorer.top_k(users, candidates)
            nothing = Cells.empty((1, width))
            return scorer.top_k(users, candidates._replace(excluded=nothing, rows=0 * users))

        # Only the rows that are asked for are touched, however large the log is.
        codes, rows = np.unique(users, return_inverse=True)
        keys = [self.denied_pairs.keys(owners, codes, width)] if self.denied_pairs else []
        if self.exclude_seen:
            own = seen.take_rows(codes)
            keys.append(own.rows * np.int64(width) + own.columns)
        excluded = Cells.of_keys(np.concatenate([np.empty(0, int), *keys]), (len(codes), width))
        if self.allowed_pairs is None:
            return scorer.top_k(users, candidates._replace(excluded=excluded, rows=rows))
        offered = Cells.of_keys(self.allowed_pairs.keys(owners, codes, width), excluded.shape)
        eligible = excluded.find(offered.rows, offered.columns) < 0
        if self.allowed is not None:
            eligible &= self.allowed[offered.columns]
        best = _best_of_cells(scorer, codes, offered.where(eligible), self.k)
        return TopK(best.items[rows], best.scores[rows])


def _best_of_cells(scorer: Scorer, users: Ints, cells: Cells, k: int) -> TopK:
    """Each user's best among the items of their own row."""
    scores = scorer.pairs(users[cells.rows], cells.columns)
    if np.isnan(scores).any():
        raise InputError("some scores are NaN, so the items cannot be ranked")
    order = np.lexsort([-tie_ranks(cells.shape[1])[0][cells.columns], -scores, cells.rows])
    places = np.arange(len(cells)) - cells.indptr[cells.rows]
    shape = len(users), min(k, cells.shape[1])
    best = TopK(np.full(shape, -1, np.int32), np.full(shape, -np.inf, np.float32))
    listed = places < k
    at, order = (cells.rows[listed], places[listed]), order[listed]
    best.items[at], best.scores[at] = cells.columns[order], scores[order]
    return best


def _parsed(name: str, given: Any, catalogue: Vocabulary) -> tuple[Mask | None, Pairs | None]:
    if given is None:
        return None, None
    try:
        if (pairs := _pairs(given, catalogue)) is not None:
            return None, Pairs(pairs[0], catalogue.encode(pairs[1]))
        codes = catalogue.encode(_ids(given))
    except InputError as error:
        raise InputError("cannot understand ", Option(name), ": ", error) from None
    marks = np.zeros(len(catalogue) + 1, bool)  # Unknown IDs land on the spare last place.
    marks[codes] = True
    return marks[:-1], None


def _pairs(given: Any, catalogue: Vocabulary) -> tuple[Any, Any] | None:
    """A column of users and one of items; None if `given` holds items alone."""
    if isinstance(given, pd.Series) and isinstance(
        next(iter(given), None), list | set | np.ndarray
    ):
        given = given.to_dict()  # As from `frame.groupby("user")["item"].agg(list)`.
    if isinstance(given, Mapping):
        if any(isinstance(items, bool | float) for items in given.values()):
            raise InputError("a dict must be {user: [items]}; for items alone, pass a list")
        lists = {
            user: list(x) if isinstance(x, Mapping) else as_list(x) for user, x in given.items()
        }
        users = [user for user, items in lists.items() for _ in items]
        return users, [item for items in lists.values() for item in items]
    if isinstance(given, Interactions) or sparse.issparse(given):
        log = Interactions.coerce(given, ids=(None, catalogue))
        return log.users.decode(log.user_codes), log.items.decode(log.item_codes)
    if isinstance(given, pd.DataFrame):
        return pair_columns(given) if given.shape[1] != 1 else None
    if len(getattr(given, "shape", ())) == 2:
        given = np.asarray(given).tolist()
    if not (isinstance(given, list | tuple | set) and given):
        return None
    if not isinstance(next(iter(given)), list | tuple):
        return None
    if not all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in given):
        raise InputError("each pair must be a user and an item")
    return [user for user, _ in given], [item for _, item in given]


def _ids(given: Any) -> Any:
    ids = given.iloc[:, 0] if isinstance(given, pd.DataFrame) else given
    if not (isinstance(ids, pd.Series | pd.Index | np.ndarray) and ids.ndim == 1):
        ids = as_list(ids)
    first = next(iter(ids), None)
    if isinstance(first, bool | np.bool_ | tuple) or callable(first):
        raise InputError(f"expected IDs or pairs, not values such as {first!r}")
    return ids
