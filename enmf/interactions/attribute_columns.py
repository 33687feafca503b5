"""The three kinds of attribute column. Each has a row for every ID of its table."""

import re
from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from enmf.errors import InputError
from enmf.interactions.reading.quantities import numbers
from enmf.interactions.reading.table import cells_of, matches
from enmf.interactions.vocabulary import Vocabulary
from enmf.support.arrays import Array, Floats, Ints, Mask

_CODE_NAME = re.compile(r"(?i:(^|[\W_])(id|code|zip|zipcode|postcode))$|[a-z](Id|ID|Code)$")
_NO_VALUE = r"(?i)|na|n/a|nan|null|none|-|\?"
_VECTOR_TEXT = re.compile(r"\s*\[[-+\d.eE\s]+[,\s][-+\d.eE,\s]+\]\s*")
_EPOCH = pd.Timestamp(0, tz="UTC")


@dataclass(frozen=True, eq=False)
class Labels:
    """Any number of labels for each ID. Free text is labels that hardly two IDs share."""

    labels: Vocabulary
    cells: sparse.csr_array
    """1 at [ID, label]."""
    varied: bool = False
    """Whether hardly two IDs share a label."""

    @property
    def filled(self) -> Mask:
        return np.diff(self.cells.indptr) > 0

    @cached_property
    def by_label(self) -> sparse.csr_array:
        return self.cells.T.tocsr()

    def take(self, rows: Ints) -> Labels:
        """Row -1 is empty. A label that none of the rows has is gone."""
        cells = selector(rows, self.cells.shape[0]) @ self.cells
        used = np.flatnonzero(np.bincount(cells.indices, minlength=len(self.labels)))
        labels = Vocabulary.trusted(self.labels.ids[used])
        return replace(self, labels=labels, cells=cells[:, used].sorted_indices())

    def coded_by(self, labels: Vocabulary) -> sparse.csr_array:
        """`cells`, with a column for each of these labels."""
        return self.cells @ selector(labels.codes_of(self.labels), len(labels))

    def stacked(self, below: Labels) -> Labels:
        labels = self.labels.extended(below.labels)
        cells = sparse.vstack([self.coded_by(labels), below.coded_by(labels)], "csr")
        return replace(self, labels=labels, cells=cells)

    def to_arrays(self) -> dict[str, Array]:
        pattern = {"starts": self.cells.indptr, "labels": self.cells.indices}
        return self.labels.to_arrays() | pattern | {"varied": np.array(self.varied)}


@dataclass(frozen=True, eq=False)
class Numbers:
    values: Floats
    """NaN where there is none."""
    dates: bool = False
    """Whether they are Unix times."""

    @property
    def filled(self) -> Mask:
        return np.logical_not(np.isnan(self.values))

    @cached_property
    def as_labels(self) -> Labels:
        found, codes = Vocabulary.factorize(self.values)
        return Labels(found, selector(codes, len(found)))

    def take(self, rows: Ints) -> Numbers:
        return replace(self, values=np.append(self.values, np.nan)[rows])

    def stacked(self, below: Numbers) -> Numbers:
        return replace(self, values=np.concatenate([self.values, below.values]))

    def to_arrays(self) -> dict[str, Array]:
        return {"numbers": self.values, "dates": np.array(self.dates)}


@dataclass(frozen=True, eq=False)
class Vectors:
    """Ready-made embeddings."""

    values: Floats
    """A row of zeros where there is none."""

    @property
    def filled(self) -> Mask:
        return np.count_nonzero(self.values, axis=1) > 0

    def take(self, rows: Ints) -> Vectors:
        return Vectors(selector(rows, len(self.values)) @ self.values)

    def stacked(self, below: Vectors) -> Vectors:
        return Vectors(np.vstack([self.values, below.values]))

    def to_arrays(self) -> dict[str, Array]:
        return {"vectors": self.values}


Column = Labels | Numbers | Vectors


def read_column(cells: pd.Series, rows: Ints, size: int, like: Column | None = None) -> Column:
    """The column of `size` IDs, of which `rows` has one for each cell.

    It is of the kind of `like`, or else of the kind that the cells suggest.
    """
    if like is not None and not like.filled.any():
        like = None
    if not isinstance(like, Labels):
        found = _vectors(cells, rows, size, isinstance(like, Vectors)) or _numbers(
            cells, rows, size, isinstance(like, Numbers) and like.dates
        )
        if like is None and found is not None:
            return found
        if like is not None:
            if _blank(cells).all():
                return like.take(np.full(size, -1))
            if found is None or _kind(found) != _kind(like):
                raise _other_kind(cells.name, like)
            return found
    names, by_cell = labels(cells)
    varied = size >= 50 and len(names) > 0.9 * max(by_cell.nnz, size) and cells.dtype != "category"
    at, codes = by_cell.nonzero()
    return Labels(names, indicator(rows[at], codes, size, len(names)), bool(varied))


def stacked(name: str, above: Any, below: Any) -> Column:
    """The rows of two columns of one kind. Numbers will do for labels."""
    if isinstance(above, Labels) and isinstance(below, Numbers):
        below = below.as_labels
    if _kind(below) != _kind(above):
        raise _other_kind(name, above)
    column: Column = above.stacked(below)
    return column


def column_from_arrays(arrays: Mapping[str, Array], size: int) -> Column:
    """The reverse of a column's `to_arrays`; a `ValueError` unless it has `size` rows."""
    if "numbers" in arrays:
        return Numbers(arrays["numbers"].reshape(size), bool(arrays["dates"]))
    if "vectors" in arrays:
        return Vectors(arrays["vectors"].reshape(size, arrays["vectors"].shape[1]))
    names, codes = Vocabulary.from_arrays(arrays), arrays["labels"]
    entries = np.ones(len(codes), np.float32), codes, arrays["starts"]
    cells = sparse.csr_array(entries, (size, len(names)))
    cells.check_format()
    return Labels(names, cells, bool(arrays["varied"]))


def selector(codes: Ints, size: int) -> sparse.csr_array:
    """The 0/1 matrix that picks these of `size` rows, and zeros for a code of -1."""
    known = codes >= 0
    starts = np.append(0, np.cumsum(known)).astype(np.int32)
    ones = np.ones(starts[-1], np.float32)
    return sparse.csr_array((ones, codes[known].astype(np.int32), starts), (len(codes), size))


def labels(column: pd.Series) -> tuple[Vocabulary, sparse.csr_array]:
    """A column's labels, and which ones each row has. A cell may be a list, or text like "a|b"."""
    if column.dtype == object:
        column = column.map(_hashable)
    cell_codes, cells = pd.factorize(column)
    lists = [_parts(cell) for cell in cells.tolist()]
    found, codes = Vocabulary.factorize([label for parts in lists for label in parts])
    owners = np.repeat(np.arange(len(lists)), np.fromiter(map(len, lists), int))
    # The extra last row is empty: it is the one that code -1, a missing cell, selects.
    by_cell = indicator(owners[codes >= 0], codes[codes >= 0], len(lists) + 1, len(found))
    return found, by_cell[cell_codes]


def indicator(rows: Ints, columns: Ints, height: int, width: int) -> sparse.csr_array:
    cells = rows.astype(np.int32), columns.astype(np.int32)
    return sparse.csr_array((np.ones(len(rows), bool), cells), (height, width)).astype(np.float32)


def unix_times(dates: pd.Series) -> Floats:
    """A date without a zone is in UTC."""
    return (pd.to_datetime(dates, utc=True, format="ISO8601") - _EPOCH).dt.total_seconds().values


def _parts(cell: Any) -> Sequence[Any]:
    if isinstance(cell, str):
        return [part.strip() for part in cell.split("|")]
    return cell if isinstance(cell, tuple) else [cell]


def _hashable(cell: Any) -> Any:
    if isinstance(cell, set | frozenset):
        return tuple(sorted(cell, key=str))
    return tuple(cell) if isinstance(cell, list | np.ndarray) else cell


def _kind(column: Column) -> str:
    if isinstance(column, Vectors):
        return f"vectors of {column.values.shape[1]} numbers"
    return "labels" if isinstance(column, Labels) else "dates" if column.dates else "numbers"


def _other_kind(name: Any, like: Column) -> InputError:
    return InputError(f"the column {name!r} must hold {_kind(like)}, as it did before")


def _blank(cells: pd.Series) -> Mask:
    return matches(cells_of(cells.astype(str).str.strip().fillna("")).values, _NO_VALUE)


def _vectors(cells: pd.Series, rows: Ints, size: int, expected: bool) -> Vectors | None:
    """Lists of floats, or text like "[0.1, 0.2]". Lists of integers are labels, unless expected."""
    if cells.dtype.kind != "O":
        return None
    filled = np.flatnonzero([isinstance(one, Sized) and len(one) > 0 for one in cells.tolist()])
    if not len(filled) or (first := _vector(cells.iloc[filled[0]])) is None:
        return None
    if first.dtype.kind != "f" and not expected:
        return None
    values = np.zeros((size, len(first)), np.float32)
    for at, cell in zip(filled, cells.iloc[filled], strict=True):
        if (vector := _vector(cell)) is None or vector.shape != first.shape:
            problem = f"is not a vector of {len(first)} numbers, as the first is"
            raise InputError(f"row {cells.index[at]}, column {cells.name!r}: the cell {problem}")
        values[rows[at]] = vector
    if not np.isfinite(values).all():
        raise InputError(f"the vectors of the column {cells.name!r} must be finite")
    return Vectors(values)


def _vector(cell: Any) -> Array | None:
    try:
        if isinstance(cell, str) and _VECTOR_TEXT.fullmatch(cell):
            parts = cell.strip()[1:-1].replace(",", " ").split()
            cell = np.array(parts, float if "." in cell else int)
        vector = np.asarray(cell if isinstance(cell, list | tuple | np.ndarray) else ())
    except ValueError, OverflowError:
        return None
    return vector if vector.ndim == 1 and len(vector) > 1 and vector.dtype.kind in "if" else None


def _numbers(cells: pd.Series, rows: Ints, size: int, dates: bool) -> Numbers | None:
    if dates := dates or cells.dtype.kind == "M":
        try:
            values: Any = unix_times(cells.mask(_blank(cells)))
        except ValueError, TypeError:
            return None
    elif (values := _quantities(cells)) is None:
        return None
    known, by_id = ~np.isnan(values), np.full(size, np.nan)
    by_id[rows[known]] = values[known]
    cells_of(cells).require(~known | (by_id[rows] == values), "differs from a later row of its ID")
    return Numbers(by_id, dates)


def _quantities(column: pd.Series) -> Floats | None:
    """With NaN where one is missing; None for a column of labels."""
    if column.dtype == "category" or _CODE_NAME.search(str(column.name)):
        return None
    if column.dtype.kind == "m":
        return column.dt.total_seconds().to_numpy()
    if column.dtype.kind in "biuf":
        values = numbers(cells := cells_of(column))
        cells.require(~np.isinf(values), "is not a finite number")
        return values
    if pd.api.types.infer_dtype(column) == "mixed":
        return None
    filled, text = ~_blank(column), cells_of(column.astype(str).str.strip().fillna("")).values
    if not filled.any() or not matches(text, r"[-+]?(?:0|[1-9]\d*)(?:[.,]\d+)*")[filled].all():
        return None
    values = np.full(len(column), np.nan)
    values[filled] = numbers(cells_of(column[filled].astype(str)))
    return None if np.isnan(values[filled]).any() else values
