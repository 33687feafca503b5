"""Reading a column of IDs into a vocabulary and int32 codes."""

import logging

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from enmf.errors import InputError
from enmf.interactions.reading.table import Cells, cells_of, is_text, matches
from enmf.interactions.vocabulary import Vocabulary
from enmf.support.arrays import Ints

logger = logging.getLogger("enmf")

WAITING_IDS = 1 << 20
_SMALL_NUMBERS = 1 << 24
_LEAST_OF_LENGTH = np.array([0, 0, *10 ** np.arange(1, 10)])
_NOT_AN_ID = "is not an ID"
_SUSPECTS = {
    r"\d+\.0|\d\.\d+E\+\d+": "look like numbers that a spreadsheet or a data frame has rewritten",
    r"(?s).*\n.*": "span several lines, which may come from a stray quote",
}


def encoded(column: pd.Series) -> tuple[Vocabulary, Ints]:
    """A frame column's IDs and each row's code; an empty cell is an error."""
    ids, codes = Vocabulary.factorize(column)
    if codes.min(initial=0) < 0:
        raise cells_of(column).error(int(codes.argmin()), _NOT_AN_ID)
    return ids, codes


class IdColumn:
    """Collects the blocks of a file's ID column."""

    def __init__(self) -> None:
        self._known: list[pa.Array] = []  # The distinct IDs so far.
        self._waiting: list[pa.Array] = []
        self._codes = bytearray()  # It grows in place, so the codes are never held twice.
        # While every ID is a small number: its code + 1. Hashing a million IDs misses the cache.
        self._by_number: Ints | None = np.zeros(_SMALL_NUMBERS, np.int32)

    def add(self, cells: Cells) -> None:
        values = cells.values
        if not is_text(values) and not pa.types.is_integer(values.type):
            ids, codes = Vocabulary.factorize(values.to_pylist())
            values = pa.array(list(map(str, ids)), pa.string()).take(
                pa.array(codes, mask=codes < 0)
            )
        filled = pc.not_equal(values, "") if is_text(values) else values.is_valid()
        if not pc.all(filled, skip_nulls=False).as_py():
            cells.require(filled.fill_null(False), _NOT_AN_ID)
        if self._by_number is not None and (numbers := _small_numbers(values)) is not None:
            self._look_up(numbers, values.type, self._by_number)
            return
        self._by_number = None
        self._waiting.append(values)
        # Each pass hashes the known IDs again, so it waits until that is a small part of its work.
        if sum(map(len, self._waiting)) > max(WAITING_IDS, 4 * sum(map(len, self._known))):
            self._encode()

    def finish(self) -> tuple[Vocabulary, Ints]:
        if self._waiting:
            self._encode()
        distinct = pa.concat_arrays(self._known)
        if is_text(distinct):
            _report_suspects(distinct)
        ids, recode = Vocabulary.factorize(distinct.to_pandas())
        if recode.min() < 0:
            raise InputError("an ID holds nothing but spaces")
        return ids, np.frombuffer(self._codes, np.int32)

    def _look_up(self, numbers: Ints, kind: pa.DataType, by_number: Ints) -> None:
        codes = by_number[numbers]
        if len(unknown := np.flatnonzero(codes == 0)):
            places, new = pd.factorize(numbers[unknown])
            first = 1 + sum(map(len, self._known))
            by_number[new], codes[unknown] = first + np.arange(len(new)), first + places
            self._known.append(pa.array(new).cast(kind))
        self._codes += (codes - 1).data

    def _encode(self) -> None:
        coded = pa.chunked_array(self._known + self._waiting).dictionary_encode().chunks
        for part in coded[len(self._known) :]:
            self._codes += part.indices.to_numpy().data
        self._known, self._waiting = [coded[-1].dictionary], []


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


def _report_suspects(ids: pa.Array) -> None:
    """IDs are never changed, so point out those that were probably damaged on their way here."""
    for pattern, symptom in _SUSPECTS.items():
        if (found := matches(ids, pattern)).any():
            example = ids[int(found.argmax())].as_py()
            logger.warning("IDs such as %.40r %s (%d in all)", example, symptom, found.sum())
    if not pc.all(pc.string_is_ascii(ids)).as_py():
        forms = pd.Series(ids.to_pandas()).str.normalize("NFKC")
        if (twins := forms[forms.duplicated()]).size:
            logger.warning(
                "IDs such as %.40r differ from another only in their Unicode form (%d in all)",
                twins.iloc[0],
                len(twins),
            )
