"""Settings as one line of text: `dim=128,batching=user`."""

import ast
import re
from collections.abc import Mapping
from typing import Any

from enmf.errors import InputError

_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_PAIR = re.compile(rf"\s*(\w+)\s*=\s*({_QUOTED}|[^,=\s][^,=]*?)\s*(?:,\s*|\Z)")
_WORDS = {"true": True, "false": False, "none": None}


def parse(text: str) -> dict[str, Any]:
    """The settings in `text`. A value is a number, true, false, none, or else text.

    >>> parse("dim=8, dropout=0.5, batching=item")
    {'dim': 8, 'dropout': 0.5, 'batching': 'item'}
    """
    settings: dict[str, Any] = {}
    rest = text.strip()
    while rest:
        if not (pair := _PAIR.match(rest)):
            raise InputError(f"settings are written name=value,name=value; cannot read {rest!r}")
        if pair[1] in settings:
            raise InputError(f"the setting {pair[1]} is given twice")
        settings[pair[1]], rest = _value(pair[2]), rest[pair.end() :]
    return settings


def format(settings: Mapping[str, Any]) -> str:
    """The text that `parse` turns back into `settings`."""
    return ",".join(f"{name}={_text(value)}" for name, value in settings.items())


def _value(text: str) -> Any:
    for read in (int, float, _unquoted):
        try:
            return read(text)
        except ValueError, SyntaxError:
            continue
    return _WORDS.get(text.lower(), text)


def _unquoted(text: str) -> str:
    if not re.fullmatch(_QUOTED, text):
        raise ValueError(text)
    return ast.literal_eval(text)


def _text(value: Any) -> str:
    if not isinstance(value, str):
        return str(value)
    return value if re.fullmatch(r"[\w.+@/-]+", value) and _value(value) == value else repr(value)
