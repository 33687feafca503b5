"""The columns of a log, taken from a DataFrame or from a sparse matrix."""

import logging
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from enmf.errors import InputError
from enmf.interactions.reading.columns import Column, by_position, log_roles, with_named_index
from enmf.interactions.reading.ids import encoded
from enmf.interactions.reading.reader import Notation, table_fields
from enmf.interactions.reading.table import Block, Table, cells_of
from enmf.interactions.vocabulary import Vocabulary

logger = logging.getLogger("enmf")


def frame_fields(
    frame: pd.DataFrame, chosen: Mapping[str, Column], notation: Notation
) -> dict[str, Any]:
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"expected a DataFrame, got {type(frame).__name__}")
    frame = with_named_index(frame)
    names = list(frame.columns)
    roles = log_roles(names, by_position(frame, chosen))
    if not len(frame):
        raise InputError("the frame has no rows")
    fields: dict[str, Any] = {}
    for role in ("user", "item"):
        fields[f"{role}s"], fields[f"{role}_codes"] = encoded(frame.iloc[:, roles.pop(role)])
    if roles:
        cells = {at: cells_of(frame.iloc[:, at]) for at in roles.values()}
        columns = [cells[at].values if at in cells else None for at in range(len(names))]
        block = Block(columns, cells[min(cells)].place)
        fields |= table_fields(Table(names, [block]), roles, notation)
    return fields


def matrix_fields(matrix: Any, values: str) -> dict[str, Any]:
    if not sparse.issparse(matrix) or matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise InputError(f"expected a real 2-D SciPy sparse matrix, got {type(matrix).__name__}")
    if values not in ("rating", "weight"):
        raise InputError(f"values must be 'rating' or 'weight', not {values!r}")
    rows = matrix.tocsr()
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    user_codes = np.repeat(np.arange(rows.shape[0], dtype=np.int32), np.diff(rows.indptr))
    with np.errstate(over="ignore"):
        stored = rows.data.astype(np.float32)
    valid = np.isfinite(stored) if values == "rating" else np.isfinite(stored) & (stored >= 0)
    if not valid.all():
        at = valid.argmin()
        raise InputError(
            f"row {user_codes[at]}, column {rows.indices[at]} of the matrix: "
            f"{rows.data[at]} is not a valid {values}"
        )
    if not stored.all():
        logger.warning(
            "The matrix stores %d zeros, which count as interactions; eliminate_zeros() drops them",
            len(stored) - np.count_nonzero(stored),
        )
    return {
        "users": Vocabulary.trusted(np.arange(rows.shape[0], dtype=np.int64)),
        "items": Vocabulary.trusted(np.arange(rows.shape[1], dtype=np.int64)),
        "user_codes": user_codes,
        "item_codes": rows.indices.astype(np.int32),
        f"{values}s": stored,
    }
