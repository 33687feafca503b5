"""The columns of a log, taken from a DataFrame or from a sparse matrix."""

import logging
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from enmf.errors import InputError
from enmf.interactions import times
from enmf.interactions.columns import Column, by_position, find_roles
from enmf.interactions.vocabulary import Vocabulary

logger = logging.getLogger("enmf")


def frame_fields(frame: pd.DataFrame, chosen: Mapping[str, Column]) -> dict[str, Any]:
    found = find_roles(list(frame.columns), by_position(frame, chosen))
    fields: dict[str, Any] = {}
    for role, at in found.items():
        column = frame.iloc[:, at]
        if role in ("user", "item"):
            fields[role + "s"], fields[role + "_codes"] = Vocabulary.factorize(column)
        elif role == "time":
            fields["times"], fields["ticks_per_second"] = (
                times.from_numbers(column.to_numpy())
                if column.dtype.kind in "iuf"
                else times.from_datetimes(column)
            )
        else:
            fields[role + "s"] = column.to_numpy(np.float32, copy=True)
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
