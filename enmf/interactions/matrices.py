"""A sparse matrix of users by items as the columns of a log."""

from typing import Any

import numpy as np
from scipy import sparse

from enmf.errors import InputError, Option
from enmf.interactions.vocabulary import Vocabulary


def matrix_fields(matrix: Any, values: str) -> dict[str, Any]:
    if not sparse.issparse(matrix) or matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise InputError(f"expected a real 2-D SciPy sparse matrix, got {type(matrix).__name__}")
    if values not in ("rating", "weight"):
        raise InputError(Option("values"), f" must be 'rating' or 'weight', not {values!r}")
    if max(matrix.shape) >= 2**31:
        raise InputError(
            f"the matrix has the shape {matrix.shape}, and the limit is 2^31 - 1 rows or columns; "
            "pass larger IDs in a frame"
        )
    rows = matrix.tocsr()
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    user_codes = np.repeat(np.arange(rows.shape[0], dtype=np.int32), np.diff(rows.indptr))
    with np.errstate(over="ignore"):
        stored = rows.data.astype(np.float32)
    if not (valid := np.isfinite(stored)).all():
        at = valid.argmin()
        raise InputError(
            f"row {user_codes[at]}, column {rows.indices[at]} of the matrix: "
            f"{rows.data[at]} is not a valid {values}"
        )
    return {
        "users": Vocabulary.trusted(np.arange(rows.shape[0], dtype=np.int64)),
        "items": Vocabulary.trusted(np.arange(rows.shape[1], dtype=np.int64)),
        "user_codes": user_codes,
        "item_codes": rows.indices.astype(np.int32),
        f"{values}s": stored,
        # To a ranking model a stored zero is no interaction: neither liked, nor kept out of lists.
        "consumed": None if stored.all() else stored != 0,
    }


def check_axes(shape: tuple[int, int], users: Vocabulary | None, items: Vocabulary) -> None:
    """Refuse a matrix whose row and column numbers are not a model's IDs.

    `users` is None where the rows are new people.
    """
    if users is not None and shape == (len(items), len(users)) != shape[::-1]:
        raise InputError(f"the matrix is items by users, {shape}; pass it transposed, with .T")
    for size, ids, role in zip(shape, (users, items), ("user", "item"), strict=True):
        if ids is None or (
            (numbers := ids.as_numbers()) is not None
            and (np.array_equal(numbers, np.arange(len(ids))) or len(ids) != size > numbers.max())
        ):
            continue
        raise InputError(
            f"a matrix has positions where the model has {role} IDs such as {next(iter(ids))!r}; "
            "pass the Interactions itself, or a frame of IDs"
        )
