"""Attributes as features whose inner products say how alike two IDs are.

An encoder follows from its table alone, so a model file needs to hold nothing but that table.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from enmf.interactions.attribute_columns import Labels, Numbers, Vectors
from enmf.interactions.attributes import Attributes
from enmf.support.arrays import Floats

type Block = sparse.csr_array
_Encoding = tuple[Block, Callable[[Any], Block]]

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, Japanese and Chinese.
_WORD = rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+"
_MOST_CHARACTERS, _KNOTS, _MOST_QUANTITIES, _MOST_AXES = 600, 8, 32, 64


class Encoder:
    """A block of features for each column, and one for all the numbers. A row has length 1 or 0."""

    def __init__(self, table: Attributes) -> None:
        self._table = table
        self._numbers = [name for name, one in table.columns.items() if isinstance(one, Numbers)]
        encodings = [_fitted(part) for part in self._parts(table)]
        self.blocks = [unit_rows(block) for block, _ in encodings]
        """Of the table's own rows."""
        self._encoders = [encode for _, encode in encodings]

    def __call__(self, rows: Attributes) -> list[Block]:
        """The blocks of other rows, which were read like the table and may lack columns."""
        nothing, columns = np.full(len(rows.ids), -1), {}
        for name, column in self._table.columns.items():
            given = rows.columns.get(name)
            columns[name] = given if type(given) is type(column) else column.take(nothing)
        parts = zip(self._encoders, self._parts(Attributes(rows.ids, columns)), strict=True)
        return [unit_rows(encode(part)) for encode, part in parts]

    def _parts(self, table: Attributes) -> list[Any]:
        columns: Any = table.columns
        parts = [column for name, column in columns.items() if name not in self._numbers]
        if self._numbers:
            parts.append(np.column_stack([columns[name].values for name in self._numbers]))
        return parts


def unit_rows(matrix: Any) -> Block:
    block = sparse.csr_array(matrix, dtype=np.float32)
    lengths = np.sqrt(block.multiply(block).sum(axis=1)).clip(1e-30)
    entries = block.data / lengths.repeat(np.diff(block.indptr)), block.indices, block.indptr
    return sparse.csr_array(entries, block.shape)


def _fitted(part: Labels | Vectors | Floats) -> _Encoding:
    if isinstance(part, Labels):
        return _rarities(*_terms(part))
    if isinstance(part, Vectors):
        own, encode = _axes(part.values)
        return own, lambda column: encode(column.values)
    knots = [_knots(values) for values in part.T]
    if sum(len(one) > 2 for one in knots) <= _MOST_QUANTITIES:
        return _rarities(_ranges(part, knots), lambda values: _ranges(values, knots))
    # So many columns of numbers are one vector.
    own, encode = _axes(np.nan_to_num(part))
    return own, lambda values: encode(np.nan_to_num(values))


def _rarities(counts: Block, count: Callable[[Any], Block]) -> _Encoding:
    """TF-IDF, of the features that two IDs share."""
    owners = np.bincount(counts.indices[counts.data > 0], minlength=counts.shape[1])
    shared = np.flatnonzero(owners > 1)
    weights = (1 + np.log((1 + counts.shape[0]) / (1 + owners[shared]))).astype(np.float32)
    return counts[:, shared] * weights, lambda part: count(part)[:, shared] * weights


def _terms(column: Labels) -> _Encoding:
    """The labels and, if they read like text, their words and pairs of words."""

    def texts(some: Labels) -> list[str]:
        return [str(label)[:_MOST_CHARACTERS] for label in some.labels]

    wordy = column.varied or sum(text.count(" ") for text in texts(column)) >= len(column.labels)
    if not (wordy and any(one.isalnum() for text in texts(column) for one in text)):
        return column.cells, lambda other: other.coded_by(column.labels)

    from sklearn.feature_extraction.text import CountVectorizer

    words = CountVectorizer(token_pattern=_WORD, ngram_range=(1, 2), dtype=np.float32)

    def joined(some: Labels, words_by_label: Any) -> Block:
        found = (some.cells @ sparse.csr_array(words_by_label)).sqrt()
        return sparse.hstack([some.coded_by(column.labels), found], "csr")

    def encode(other: Labels) -> Block:
        return joined(other, words.transform([*texts(other), ""])[:-1])

    return joined(column, words.fit_transform(texts(column))), encode


def _knots(values: Floats) -> Floats:
    known = values[~np.isnan(values)]
    if len(distinct := np.unique(known)) <= _KNOTS:
        return distinct
    return np.unique(np.quantile(known, np.linspace(0, 1, _KNOTS)))


def _ranges(table: Floats, knots: list[Floats]) -> Block:
    """Each number is shared between the two knots around it, so near values look alike."""
    blocks = [sparse.csr_array((len(table), 0))]
    for values, own in zip(table.T, knots, strict=True):
        shares = np.eye(len(own))[int(list(own) == [0, 1]) :]  # A flag that is off says nothing.
        if len(own) > 1:
            hats = np.column_stack([np.interp(values, own, share) for share in shares])
            blocks.append(sparse.csr_array(np.nan_to_num(hats)))
    return sparse.hstack(blocks, "csr")


def _axes(vectors: Floats) -> _Encoding:
    """Centred, and along their leading directions. A row of zeros stays one."""
    known = vectors[vectors.any(axis=1)]
    centre = known.sum(axis=0) / max(len(known), 1)
    axes = np.linalg.eigh((known - centre).T @ (known - centre))[1][:, -_MOST_AXES:]

    def encode(rows: Floats) -> Block:
        return sparse.csr_array((rows - centre) @ axes * rows.any(axis=1, keepdims=True))

    return encode(vectors), encode
