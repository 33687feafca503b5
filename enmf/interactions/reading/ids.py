"""Reading a column of IDs into a vocabulary and int32 codes."""

import logging
import re
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from enmf.errors import InputError
from enmf.interactions.reading.table import cells_of, is_text
from enmf.interactions.vocabulary import Vocabulary
from enmf.support.arrays import Ints

logger = logging.getLogger("enmf")

WAITING_IDS = 1 << 20
_SMALL_NUMBERS = 1 << 24
_LEAST_OF_LENGTH = np.array([0, 0, *10 ** np.arange(1, 10)])
_SUSPECTS = {
    r"\d+\.0+|\d\.\d+E\+\d+": "look like numbers that a spreadsheet or a data frame has rewritten",
    r".*\n(?s:.*)": "span several lines, which may come from a stray quote",
    r"(?i:#?n/?a|nan|null|none|nil|undefined|unknown|anonymous|guest|-1?|\?)": (
        "may stand for no ID, but are kept; empty those cells to skip their rows"
    ),
}


def encoded(column: pd.Series) -> tuple[Vocabulary, Ints]:
    """A frame column's IDs and each row's code; an empty cell is an error."""
    ids, codes = Vocabulary.factorize(column)
    if codes.min(initial=0) < 0:
        raise cells_of(column).error(int(codes.argmin()), "is not an ID")
    return ids, codes


def as_ids(values: pa.Array) -> pa.Array:
    """Cells of any type as text or int64."""
    if is_text(values):
        return values
    if pa.types.is_integer(values.type):
        with suppress(pa.ArrowInvalid):
            return values.cast(pa.int64())
    floats = pa.types.is_floating(values.type)
    ids, codes = Vocabulary.factorize(values.to_pandas() if floats else values.to_pylist())
    return ids.to_arrow().take(pa.array(codes, mask=codes < 0))


class IdColumn:
    """Collects the blocks of an ID column, as `as_ids` gives them."""

    def __init__(self) -> None:
        self._known: list[pa.Array] = []  # The distinct IDs so far.
        self._waiting: list[pa.Array] = []
        self._codes = bytearray()  # It grows in place, so the codes are never held twice.
        # While every ID is a small number: its code + 1. Hashing a million IDs misses the cache.
        self._by_number: Ints | None = np.zeros(0, np.int32)

    def add(self, values: pa.Array) -> None:
        if self._by_number is not None and (numbers := _small_numbers(values)) is not None:
            if (lacking := int(numbers.max()) + 1 - len(self._by_number)) > 0:
                self._by_number = np.pad(self._by_number, (0, lacking + len(self._by_number) // 4))
            codes = self._by_number[numbers]
            if len(unknown := np.flatnonzero(codes == 0)):
                places, new = pd.factorize(numbers[unknown])
                first = 1 + sum(map(len, self._known))
                self._by_number[new], codes[unknown] = first + np.arange(len(new)), first + places
                self._known.append(pa.array(new).cast(values.type))
            self._codes += (codes - 1).data
            return
        self._by_number = None
        self._waiting.append(values)
        # Each pass hashes the known IDs again, so it waits until that is a small part of its work.
        if sum(map(len, self._waiting)) > max(WAITING_IDS, 4 * sum(map(len, self._known))):
            self._encode()

    def finish(self, role: str) -> tuple[Vocabulary, Ints]:
        if self._waiting:
            self._encode()
        distinct = _joined(self._known).combine_chunks()
        ids = distinct.to_numpy(zero_copy_only=False)
        if is_text(distinct) and self._by_number is None:
            _check(ids.tolist(), role)
        return Vocabulary.trusted(ids), np.frombuffer(self._codes, np.int32)

    def _encode(self) -> None:
        coded = _joined(self._known + self._waiting).dictionary_encode().chunks
        for part in coded[len(self._known) :]:
            self._codes += part.indices.to_numpy().data
        self._known, self._waiting = [coded[-1].dictionary], []


def _joined(parts: list[pa.Array]) -> pa.ChunkedArray:
    """Where one file has numbers and another has text, all are text."""
    mixed = len({part.type for part in parts}) > 1
    return pa.chunked_array([part.cast(pa.large_string()) for part in parts] if mixed else parts)


def _small_numbers(values: pa.Array) -> Ints | None:
    """The IDs as numbers, if each is small and written in the one plain way: 7, not 07 or +7."""
    try:
        values[:10].cast(pa.int32())  # Fails sooner than the whole block would.
        numbers: Ints = values.cast(pa.int32()).to_numpy()
    except pa.ArrowInvalid:
        return None
    lengths = pc.binary_length(values).to_numpy() if is_text(values) else 1
    plain = (numbers >= _LEAST_OF_LENGTH.take(lengths, mode="clip")) & (numbers < _SMALL_NUMBERS)
    return numbers if plain.all() else None


def _check(ids: list[str], role: str) -> None:
    """IDs are never changed, so point out those that were probably damaged on their way here."""
    if not all(map(str.strip, ids)):
        raise InputError(f"an ID of the {role} column holds nothing but spaces")
    odd = list(filter(re.compile("|".join(_SUSPECTS)).fullmatch, ids))
    found = {sign: list(filter(re.compile(one).fullmatch, odd)) for one, sign in _SUSPECTS.items()}
    if not all(map(str.isascii, ids)):
        forms = pd.Series(ids).str.normalize("NFKC")
        found["differ from another only in their Unicode form"] = list(forms[forms.duplicated()])
    for sign, some in found.items():
        if some:
            note = "%s IDs such as %.40r %s (%d in all)"
            logger.warning(note, role.title(), some[0], sign, len(some))
