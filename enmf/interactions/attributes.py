"""Turning a table of user or item attributes into feature vectors."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from enmf.errors import InputError
from enmf.interactions.reading.ids import encoded
from enmf.interactions.reading.names import role_of, spelling
from enmf.interactions.reading.quantities import numbers
from enmf.interactions.reading.table import cells_of, matches
from enmf.interactions.vocabulary import Vocabulary
from enmf.support.arrays import Floats, Ints

logger = logging.getLogger("enmf")

_CODE_NAME = re.compile(r"(?i:(^|[\W_])(id|code|zip|zipcode|postcode))$|[a-z](Id|ID|Code)$")
_NO_VALUE = r"(?i)|na|n/a|nan|null|none|-|\?"
_INDEX = -1
_Features = tuple[list[str], sparse.csr_array]


@dataclass(frozen=True, eq=False)
class Attributes:
    """A row of features in [0, 1] for each ID; `names` names the columns."""

    ids: Vocabulary
    names: tuple[str, ...]
    matrix: sparse.csr_array

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, role: str, known: Vocabulary) -> "Attributes":
        """`known` holds the log's IDs, which tell the ID column where its name does not."""
        id_column, frame = _split_ids(frame, role, known)
        ids, rows = encoded(id_column)
        parts = [_features(column, rows, len(ids)) for _, column in frame.items()]
        names = tuple(name for part_names, _ in parts for name in part_names)
        if not names:
            raise InputError(f"there is no attribute to use beside the {role} ID")
        return cls(ids, names, sparse.hstack([matrix for _, matrix in parts], "csr"))

    def aligned(self, ids: Vocabulary) -> sparse.csr_array:
        """A row for each of `ids`: zeros for one without attributes."""
        return (selector(self.ids, ids) @ self.matrix).sorted_indices()


def selector(stored: Vocabulary, wanted: Vocabulary) -> sparse.csr_array:
    """The 0/1 matrix that turns rows in `stored` order into rows in `wanted` order."""
    codes = stored.codes_of(wanted)
    known = codes >= 0
    starts = np.append(0, np.cumsum(known)).astype(np.int32)
    ones = np.ones(starts[-1], np.float32)
    return sparse.csr_array((ones, codes[known], starts), (len(wanted), len(stored)))


def labels(column: pd.Series) -> tuple[Vocabulary, sparse.csr_array]:
    """A column's labels, and which ones each row has. A cell may be a list, or text like "a|b"."""
    if column.dtype == object:
        column = column.map(_hashable)
    cell_codes, cells = pd.factorize(column)
    lists = [_parts(cell) for cell in cells]
    found, codes = Vocabulary.factorize([label for parts in lists for label in parts])
    owners = np.repeat(np.arange(len(lists)), np.fromiter(map(len, lists), int))
    # The extra last row is empty: it is the one that code -1, a missing cell, selects.
    by_cell = indicator(owners[codes >= 0], codes[codes >= 0], len(lists) + 1, len(found))
    return found, by_cell[cell_codes]


def indicator(rows: Ints, columns: Ints, height: int, width: int) -> sparse.csr_array:
    cells = rows.astype(np.int32), columns.astype(np.int32)
    return sparse.csr_array((np.ones(len(rows), bool), cells), (height, width)).astype(np.float32)


def _parts(cell: Any) -> Sequence[Any]:
    if isinstance(cell, str):
        return [part.strip() for part in cell.split("|")]
    return cell if isinstance(cell, tuple) else [cell]


def _hashable(cell: Any) -> Any:
    if isinstance(cell, set | frozenset):
        return tuple(sorted(cell, key=str))
    return tuple(cell) if isinstance(cell, list | np.ndarray) else cell


def _split_ids(frame: pd.DataFrame, role: str, known: Vocabulary) -> tuple[pd.Series, pd.DataFrame]:
    """The ID column, which may be the index, and the other columns."""
    columns = dict(enumerate(column for _, column in frame.items()))
    index = frame.index.to_series()
    named = [
        at for at, one in columns.items() if role_of(one.name) == role or spelling(one.name) == "id"
    ]
    unnamed = [0] if columns and (frame.columns[0] == 0 or columns[0].astype(str).is_unique) else []
    if index.name is not None:
        named.insert(0, _INDEX)
    elif not frame.index.equals(pd.RangeIndex(len(frame))) or known == Vocabulary(
        range(len(frame))
    ):
        unnamed.insert(0, _INDEX)
    candidates = {_INDEX: index, **columns}

    for group in (named, unnamed):
        shared = {at: _overlap(candidates[at], known) for at in group}
        best = [at for at in group if shared[at] == max(shared.values()) > 0]
        if group is unnamed and len(best) > 1 and list(index) != list(columns[0]):
            break
        if best:
            return candidates[best[0]], frame.iloc[:, [at for at in columns if at != best[0]]]
    if named:
        raise InputError(
            f"none of the IDs in {candidates[named[0]].name!r} is one of the log's {role}s"
        )
    raise InputError(f"no ID column among {list(frame.columns)}; call it {role!r}")


def _overlap(column: pd.Series, known: Vocabulary) -> int:
    try:
        return int(np.count_nonzero(known.codes_of(Vocabulary.factorize(column)[0]) >= 0))
    except InputError:  # It holds lists, say.
        return 0


def _features(column: pd.Series, rows: Ints, size: int) -> _Features:
    values = _as_numbers(column)
    if values is not None:
        return [str(column.name)], _scaled(column, values, rows, size)
    found, by_row = labels(column)
    if size >= 50 and len(found) > 0.9 * max(by_row.nnz, size) and column.dtype != "category":
        logger.warning("Left out the attribute %r: hardly two IDs share a value", column.name)
        return [], sparse.csr_array((size, 0), dtype=np.float32)
    at, codes = by_row.nonzero()
    names = [f"{column.name}={label}" for label in found]
    return names, indicator(rows[at], codes, size, len(found))


def _as_numbers(column: pd.Series) -> Floats | None:
    """A column of quantities, with NaN where one is missing; None for a column of labels."""
    if column.dtype == "category" or _CODE_NAME.search(str(column.name)):
        return None
    if column.dtype.kind in "Mm":
        return (column - column.min()).dt.total_seconds().to_numpy()
    cells = cells_of(column)
    if column.dtype.kind in "biuf":
        values = numbers(cells)
        cells.require(~np.isinf(values), "is not a finite number")
        return values
    if pd.api.types.infer_dtype(column) == "mixed":
        return None
    text = cells_of(column.astype(str).str.strip().fillna("")).values
    filled = ~matches(text, _NO_VALUE)
    if not filled.any() or not matches(text, r"[-+]?(?:0|[1-9]\d*)(?:[.,]\d+)*")[filled].all():
        return None
    values = np.full(len(column), np.nan)
    values[filled] = numbers(cells_of(column[filled].astype(str)))
    return None if np.isnan(values[filled]).any() else values


def _scaled(column: pd.Series, values: Floats, rows: Ints, size: int) -> sparse.csr_array:
    """One feature from 0 to 1, with the mean where the value is missing."""
    known = ~np.isnan(values)
    if not known.any():
        return sparse.csr_array((size, 1), dtype=np.float32)
    by_id = np.full(size, values[known].mean())
    by_id[rows[known]] = values[known]
    cells_of(column).require(~known | (by_id[rows] == values), "differs from a later row of its ID")
    low, high = values[known].min(), values[known].max()
    scaled = (by_id - low) / (high - low) if high > low else np.full(size, float(high != 0))
    return sparse.csr_array(scaled.clip(0, 1).astype(np.float32)[:, None])
