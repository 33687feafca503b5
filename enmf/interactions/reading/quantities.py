"""Ratings, weights and other numbers, from cells of any type."""

from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from enmf.errors import InputError, Option
from enmf.interactions.reading.table import Cells, blank, is_text, matches
from enmf.support.arrays import Floats, Mask

YES, NO = "true|t|yes|y|liked?|up", "false|f|no|n|disliked?|down"
_SPACERS = " '\u2019\u00a0\u202f"
_GROUPING = {".": ",", ",": "."}
_ANY_LOCALE = (";", "\t", None)  # Separators that files with decimal commas use.
_REWRITES = {
    r"^(?:\x{2212}(.+)|\((.+)\)|(.+)-)$": r"-\1\2\3",  # Accounts write a return as (2) or 2-.
    f"(?i)^({YES})$": "1",
    f"(?i)^({NO})$": "0",
}
_EITHER_WAY = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"


def quantities(
    cells: Cells, role: str, decimal: str | None = None, sep: str | None = None, empty: Any = None
) -> Floats:
    """Finite float32 numbers. A blank cell has the value `empty`, and without one is an error."""
    with np.errstate(over="ignore"):
        values = numbers(cells, decimal, sep).astype(np.float32)
    if not (valid := np.isfinite(values)).all():
        if empty is not None:
            values[blanks := blank(cells.values)] = empty
            valid |= blanks
        cells.require(
            valid, "is not a finite number (", Option(role, False), " ignores the column)"
        )
    return values


def numbers(cells: Cells, decimal: str | None = None, sep: str | None = None) -> Floats:
    """Each cell as a float64; NaN where it is not a number."""
    if decimal not in (None, *_GROUPING):
        raise InputError(Option("decimal"), f" must be '.' or ',', not {decimal!r}")
    values = cells.values
    if not is_text(values):
        try:
            return _floats(values)
        except pa.ArrowNotImplementedError:
            return np.full(len(values), np.nan)
    if decimal == "." or (decimal is None and sep not in _ANY_LOCALE):
        with suppress(pa.ArrowInvalid):
            _floats(values[:100])  # Fails sooner than the whole block would.
            return _floats(values)

    coded = pc.dictionary_encode(values.fill_null(""))
    text, codes = pc.utf8_trim_whitespace(coded.dictionary), np.asarray(coded.indices)
    for pattern, rewritten in _REWRITES.items():
        text = pc.replace_substring_regex(text, pattern, rewritten)
    readings = {mark: _read(text, mark) for mark in ([decimal] if decimal else _GROUPING)}
    if decimal is None:
        failures = {mark: np.isnan(reading)[codes].sum() for mark, reading in readings.items()}
        decimal = min(failures, key=failures.__getitem__)
        if len(set(failures.values())) == 1:
            if sep == ";" and matches(text, ".*,.*").any():
                decimal = ","
            else:
                cells.require(
                    ~_unclear(text, sep)[codes],
                    "could be thousands or a fraction; pass ",
                    *(Option("decimal", "."), " or ", Option("decimal", ",")),
                )
    return readings[decimal][codes]


def _unclear(text: pa.Array, sep: str | None) -> Mask:
    """Among numbers that are all valid with either decimal mark, those that leave real doubt."""
    unclear = matches(text, _EITHER_WAY)
    if not unclear.any() or matches(text, ".*,.*").any():
        return unclear
    # A point is a decimal point, unless "1.200" stands beside a bare "7".
    if matches(text, r".*\..*|\D*").all():
        return np.zeros_like(unclear)
    return unclear if sep == ";" else unclear & matches(text, ".*0")


def _read(text: pa.Array, mark: str) -> Floats:
    """Numbers with the given decimal mark and optional grouping of thousands."""
    spacer = f"[{_GROUPING[mark]}{_SPACERS}]"
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{spacer}\d{{3}})+)"
    valid = matches(text, rf"[-+]?(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?")
    plain = pc.replace_substring(pc.replace_substring_regex(text, spacer, ""), mark, ".")
    return _floats(pc.if_else(valid, plain, "nan"))


def _floats(values: pa.Array) -> Floats:
    return pc.cast(values, pa.float64(), safe=False).to_numpy(zero_copy_only=False)
