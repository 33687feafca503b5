"""A table of user or item attributes: what a model stores of it, and its plain features."""

import json
import logging
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from enmf.errors import InputError
from enmf.interactions.attribute_columns import (
    Column,
    Labels,
    Numbers,
    column_from_arrays,
    read_column,
    selector,
    stacked,
)
from enmf.interactions.reading.ids import encoded
from enmf.interactions.reading.names import role_of, spelling
from enmf.interactions.vocabulary import Vocabulary
from enmf.support.arrays import Array, Mask

logger = logging.getLogger("enmf")

_INDEX = -1
_Features = tuple[list[str], sparse.csr_array]


@dataclass(frozen=True, eq=False)
class Attributes:
    """Columns of labels, numbers or vectors, with one row for each ID."""

    ids: Vocabulary
    columns: Mapping[str, Column]
    key: str | None = field(default=None, compare=False)
    """The name that the ID column had, by which it is found in later rows."""

    @classmethod
    def from_frame(
        cls, frame: pd.DataFrame, role: str, known: Vocabulary, like: Attributes | None = None
    ) -> Attributes:
        """`known` holds the log's IDs, which tell the ID column where its name does not.

        Rows that are to join the table `like` are read as it was, and may all be of new IDs.
        """
        earlier = {} if like is None else like.columns
        if keys := [name for name in frame.columns if like and str(name) == like.key]:
            id_column, frame = frame[keys[0]], frame.drop(columns=keys[0])
        else:
            id_column, frame = _split_ids(frame, role, known, all_new=like is not None)
        ids, rows = encoded(id_column)
        columns = {
            str(name): read_column(cells, rows, len(ids), earlier.get(str(name)))
            for name, cells in frame.items()
        }
        if not columns:
            raise InputError(f"there is no attribute to use beside the {role} ID")
        if len(columns) < frame.shape[1]:
            raise InputError(f"two of the columns {list(frame.columns)} have the same name")
        # IDs from a text file must not turn a log's numbers into text.
        if known.ids.dtype != object and (as_numbers := ids.as_numbers()) is not None:
            ids = Vocabulary.trusted(as_numbers)
        return cls(ids, columns, None if id_column.name is None else str(id_column.name))

    @property
    def filled(self) -> Mask:
        """Which IDs have a value in any column."""
        return np.logical_or.reduce([column.filled for column in self.columns.values()])

    def of(self, ids: Vocabulary) -> Attributes:
        """A row for each of `ids`, which is empty if there is none here, and nothing else."""
        if ids == self.ids:
            return self
        rows = self.ids.codes_of(ids)
        return replace(self, ids=ids, columns={k: v.take(rows) for k, v in self.columns.items()})

    def only(self, kept: Mask) -> Attributes:
        return self.of(Vocabulary.trusted(self.ids.ids[kept]))

    def updated(self, later: Attributes) -> Attributes:
        """With the rows of a later table, in place of any earlier. Columns that it lacks stay."""
        ids, columns = self.ids.extended(later.ids), dict(self.columns)
        ours, theirs = self.ids.codes_of(ids), later.ids.codes_of(ids)
        for name, new in (columns | dict(later.columns)).items():
            old: Any = columns.get(name)
            if name not in later.columns:
                columns[name] = old.take(ours)
            elif old is None or not old.filled.any():
                columns[name] = new.take(theirs)
            else:
                rows = np.where(theirs < 0, ours, len(self.ids) + theirs)
                filled = new if new.filled.any() else old.take(np.full(len(later.ids), -1))
                columns[name] = stacked(name, old, filled).take(rows)
        return replace(self, ids=ids, columns=columns)

    @property
    def names(self) -> tuple[str, ...]:
        """Of the columns of `matrix`."""
        return tuple(self._features[0])

    @property
    def matrix(self) -> sparse.csr_array:
        """Features in [0, 1], as the papers' models take them: no free text, and no vectors."""
        return self._features[1]

    def aligned(self, ids: Vocabulary) -> sparse.csr_array:
        """A row of `matrix` for each of `ids`: zeros for one without attributes."""
        return (selector(self.ids.codes_of(ids), len(self.ids)) @ self.matrix).sorted_indices()

    def to_arrays(self) -> dict[str, Array]:
        parts = [self.ids, *self.columns.values()]
        arrays = {
            f"{at}.{k}": v for at, one in enumerate(parts) for k, v in one.to_arrays().items()
        }
        return arrays | {"names": np.array(json.dumps([self.key, *self.columns]))}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Attributes:
        key, *names = json.loads(arrays["names"].item())
        ids = Vocabulary.from_arrays(under("0.", arrays))
        columns = {
            name: column_from_arrays(under(f"{at}.", arrays), len(ids))
            for at, name in enumerate(names, 1)
        }
        return cls(ids, columns, key)

    @cached_property
    def _features(self) -> _Features:
        parts = [part for name, one in self.columns.items() if (part := _features(name, one))]
        if not (names := [name for part_names, _ in parts for name in part_names]):
            raise InputError(f"this model can use none of the attributes {list(self.columns)}")
        return names, sparse.hstack([matrix for _, matrix in parts], "csr")


def under(prefix: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    """The arrays whose names start with `prefix`, by the rest of those names."""
    return {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}


def _split_ids(
    frame: pd.DataFrame, role: str, known: Vocabulary, *, all_new: bool
) -> tuple[pd.Series, pd.DataFrame]:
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
        if group is named and all_new:  # Or ages, say, might be taken for the known IDs.
            best = best or named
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


def _features(name: str, column: Column) -> _Features | None:
    if isinstance(column, Numbers):
        return [name], sparse.csr_array(_scaled(column).astype(np.float32)[:, None])
    if isinstance(column, Labels) and not column.varied:
        return [f"{name}={label}" for label in column.labels], column.cells
    logger.warning("Left out the attribute %r: hardly two IDs share a value", name)
    return None


def _scaled(column: Numbers) -> Array:
    """From 0 to 1, with the mean where the value is missing."""
    if not len(known := column.values[column.filled]):
        return np.zeros(len(column.values))
    values, low, high = np.where(column.filled, column.values, known.mean()), min(known), max(known)
    if high == low:
        return np.full(len(values), float(high != 0 and not column.dates))
    return np.clip((values - low) / (high - low), 0, 1)
