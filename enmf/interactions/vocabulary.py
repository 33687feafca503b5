"""Raw IDs and the dense codes that models use for them.

An ID is its text: 42, 42.0 and "42" are one ID, while "007" and 7 are two.
"""

import numbers
import re
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from enmf.errors import InputError
from enmf.support.arrays import Array, Ints

_FEW = 64  # Up to this many IDs, a dict answers sooner than pandas.
_INT64 = range(-(2**63), 2**63)
_LARGE_TEXT = pa.large_string()
_TEXT = pd.StringDtype("pyarrow", na_value=np.nan)


class Vocabulary:
    """An immutable list of distinct IDs, all int64 or all text. An ID's code is its position.

    >>> items = Vocabulary(["tea", "mug", "42"])
    >>> items.encode(["mug", 42, "pot"]).tolist()
    [1, 2, -1]
    """

    def __init__(self, ids: Iterable[Any] = ()) -> None:
        codes, self._ids = _factorize(ids)
        if (codes < 0).any() or len(self._ids) < len(codes):
            raise InputError("the IDs of a vocabulary must be distinct and not empty")

    @classmethod
    def trusted(cls, ids: Array) -> Self:
        """Wrap distinct IDs, given as int64 or as an object array of str, without checks."""
        vocabulary = cls.__new__(cls)
        vocabulary._ids = ids
        return vocabulary

    @classmethod
    def factorize(cls, values: Any) -> tuple[Self, Ints]:
        """The distinct IDs in order of first appearance, and each value's code (-1 if empty)."""
        codes, ids = _factorize(values)
        return cls.trusted(ids), codes

    @cached_property
    def ids(self) -> Array:
        """The IDs in code order: int64, or an object array of str."""
        view = self._ids.view()
        view.flags.writeable = False
        return view

    def encode(self, ids: Any) -> Ints:
        """The int32 codes of one ID or of many; -1 stands for an unknown one."""
        if not isinstance(ids, list | tuple):
            ids = _sequence(ids)
        if len(ids) <= _FEW or (type(ids) is list and len(ids) <= 16 * _FEW):
            ids = ids.tolist() if isinstance(ids, pd.arrays.ArrowStringArray) else ids
            return np.array([self._code(one) for one in ids], np.int32)
        if isinstance(ids, np.ndarray) and ids.dtype == self._ids.dtype == np.int64:
            return self._index.get_indexer(ids).astype(np.int32)
        codes, distinct = _factorize(ids)
        return np.append(self._find(distinct), np.int32(-1))[codes]

    def decode(self, codes: Any) -> Array:
        """The IDs of the given codes, in the same shape."""
        return self._ids.take(codes)

    def column(self, codes: Ints) -> Any:
        """The IDs of the given codes as a DataFrame column, of dtype int64 or `str`."""
        if not self._is_text:
            return self._ids.take(codes)
        if len(codes) <= _FEW:
            text = pa.array(self._ids.take(codes), _LARGE_TEXT)
        else:
            text = self._arrow.take(codes)
        return pd.arrays.ArrowStringArray(text, dtype=_TEXT)

    def extended(self, other: Vocabulary) -> Vocabulary:
        """These IDs followed by those of `other` that are new; this object if none is."""
        if other is self:
            return self
        new = other._ids[self.codes_of(other) < 0]
        if not len(new):
            return self
        if not len(self):
            return other
        if self._is_text or other._is_text:
            return Vocabulary.trusted(np.concatenate([_as_text(self._ids), _as_text(new)]))
        return Vocabulary.trusted(np.concatenate([self._ids, new]))

    def codes_of(self, other: Vocabulary) -> Ints:
        """For each code of `other`, the code that the same ID has here, or -1."""
        if other is self or np.array_equal(other._ids, self._ids):
            return np.arange(len(self), dtype=np.int32)
        return self.encode(other._ids.tolist()) if len(other) <= _FEW else self._find(other._ids)

    def require_match(self, other: Vocabulary, role: str) -> None:
        """Refuse IDs that are mostly these, but for leading zeros or a decimal point."""
        unknown = other._ids[self.codes_of(other) < 0]
        if 2 * len(unknown) <= len(other) or not (self._is_text or other._is_text):
            return
        known = {_bare(one): one for one in self}
        twins = [one for one in unknown.tolist() if _bare(one) in known]
        if len(twins) > len(other) - len(unknown):
            raise InputError(
                f"{'no' if len(unknown) == len(other) else 'hardly any'} {role} ID matches the "
                f"model's: {twins[0]!r} is not {known[_bare(twins[0])]!r}; keep IDs as text"
            )

    def as_numbers(self) -> Ints | None:
        """The IDs as int64, if each is the plain text of a number that fits."""
        if not self._is_text:
            return self._ids
        found = [_as_integer(one) for one in self._ids]
        fit = all(isinstance(one, int) and one in _INT64 for one in found)
        return np.array(found, np.int64) if fit else None

    def to_arrow(self) -> pa.Array:
        return self._arrow if self._is_text else pa.array(self._ids)

    def to_arrays(self) -> dict[str, Array]:
        """Plain numeric arrays from which `from_arrays` rebuilds this vocabulary."""
        if not self._is_text:
            return {"ids": self._ids.copy()}
        text = "".join(self._ids).encode("utf-8", "surrogatepass")
        lengths = np.fromiter(map(len, self._ids), np.int64, len(self))
        return {"text": np.frombuffer(text, np.uint8), "lengths": lengths}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        if "ids" in arrays:
            return cls.trusted(np.array(arrays["ids"], np.int64))
        text = np.asarray(arrays["text"], np.uint8).tobytes().decode("utf-8", "surrogatepass")
        bounds = [0, *np.cumsum(arrays["lengths"]).tolist()]
        return cls.trusted(np.array([text[start:end] for start, end in pairwise(bounds)], object))

    def __len__(self) -> int:
        return len(self._ids)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._ids.tolist())

    def __contains__(self, one: object) -> bool:
        return self._code(one) >= 0

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Vocabulary):
            return NotImplemented
        if self._is_text == other._is_text:
            return other is self or np.array_equal(self._ids, other._ids)
        return len(self) == len(other) and np.array_equal(_as_text(self._ids), _as_text(other._ids))

    def __repr__(self) -> str:
        first = ", ".join(map(repr, self._ids[:3].tolist()))
        return f"<Vocabulary of {len(self):,} IDs: {first}{', ...' if len(self) > 3 else ''}>"

    @cached_property
    def _is_text(self) -> bool:
        return self._ids.dtype == object

    @cached_property
    def _codes(self) -> dict[int | str, int]:
        return dict(zip(self._ids.tolist(), range(len(self)), strict=True))

    @cached_property
    def _index(self) -> pd.Index:
        index = pd.Index(self._ids, dtype=self._ids.dtype)
        # pandas fills its hash table on first use, which is not safe from two threads at once.
        index.get_indexer(self._ids[:1])
        return index

    @cached_property
    def _arrow(self) -> pa.Array:
        return pa.array(self._ids, pa.large_string())

    def _code(self, one: Any) -> int:
        if type(one) is not str and type(one) is not int:
            one = _plain(one)
        code = self._codes.get(one)
        if code is None and one is not None:
            code = self._codes.get(str(one) if self._is_text else _as_integer(one))
        return -1 if code is None else code

    def _find(self, ids: Array) -> Ints:
        if self._is_text:
            ids = _as_text(ids)
        elif ids.dtype == object:
            return np.fromiter(map(self._code, ids), np.int32, len(ids))
        return self._index.get_indexer(pd.Index(ids, dtype=ids.dtype)).astype(np.int32)


def _sequence(ids: Any) -> Any:
    """One ID or any collection of them, as a list or a 1-D array."""
    if isinstance(ids, str | bytes) or not np.iterable(ids):
        return [ids]
    if isinstance(ids, pd.Series | pd.Index):
        return ids.to_numpy() if isinstance(ids.dtype, np.dtype) else ids.array
    if len(shape := getattr(ids, "shape", ())) > 1:
        raise InputError(f"expected a flat list of IDs, got a table of shape {shape}")
    if isinstance(ids, np.ndarray | pd.api.extensions.ExtensionArray):
        return ids
    return np.asarray(ids) if hasattr(ids, "__array__") else list(ids)


def _factorize(values: Any) -> tuple[Ints, Array]:
    values = _sequence(values)
    if isinstance(values, list):
        values = np.fromiter(values, object, len(values))
    try:
        codes, distinct = pd.factorize(values)
    except TypeError as error:
        raise InputError(f"an ID must be a number or text ({error})") from None
    ids = np.asarray(distinct)
    if ids.dtype.kind == "i":
        return codes.astype(np.int32), ids.astype(np.int64, copy=False)
    if isinstance(distinct.dtype, pd.StringDtype) and all(map(str.strip, ids)):
        return codes.astype(np.int32), ids

    plain = [_plain(one) for one in distinct]
    integers = all(isinstance(one, int) and one in _INT64 for one in plain if one is not None)
    merged: dict[int | str, int] = {}
    recode = [
        -1 if one is None else merged.setdefault(one if integers else str(one), len(merged))
        for one in plain
    ]
    ids = np.array(list(merged), np.int64 if integers else object)
    return np.array([*recode, -1], np.int32)[codes], ids


def _plain(one: Any) -> int | str | None:
    """Any value as an int or a str; None if it is empty."""
    if isinstance(one, bytes):
        one = one.decode("utf-8", "backslashreplace")
    if isinstance(one, str):
        return str.__str__(one) if one.strip() else None
    if isinstance(one, numbers.Integral):
        return int(one)
    if isinstance(one, list | dict | set | np.ndarray):
        raise InputError(f"an ID must be a number or text, not a {type(one).__name__}")
    if pd.isna(one):
        return None
    if isinstance(one, Decimal) and one.is_finite():
        return int(one) if one == int(one) else f"{one:f}".rstrip("0")
    if isinstance(one, float | np.floating) and one.is_integer():
        if abs(float(one)) >= 2.0 ** (np.finfo(type(one)).nmant + 1):
            raise InputError(
                f"the ID {one} is a float too large to be exact; load IDs as integers or as text"
            )
        return int(one)
    return str(one)


def _as_integer(one: int | str) -> int | str:
    """The integer that prints as `one`, if there is one."""
    try:
        return int(one) if str(int(one)) == one else one
    except ValueError:
        return one


def _bare(one: int | str) -> str:
    return re.sub(r"^0*(\d+)(\.0+)?$", r"\1", str(one))


def _as_text(ids: Array) -> Array:
    return ids if ids.dtype == object else np.array(list(map(str, ids.tolist())), object)
