"""A model's settings. Each is declared once, with its default, its limits and its search range."""

import difflib
import functools
import inspect
import math
import numbers
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, dataclass_transform

from enmf.errors import InputError

PER_FIT = frozenset({"epochs", "batch_size"})
"""The settings that may differ between calls of `fit` on one model."""

_KIND_NAMES = {int: "a whole number", float: "a number", bool: "True or False", str: "text"}


@dataclass(frozen=True)
class Range:
    """The values of a setting that `enmf.tune` searches."""

    low: float
    high: float
    log: bool = False


Search = Range | Sequence[Any]
"""A range, or a list of values."""


@dataclass
class Setting:
    """A declared setting. On a model it reads as the given value, or else the derived one."""

    default: Any
    at_least: float | None = None
    above: float | None = None
    at_most: float | None = None
    below: float | None = None
    choices: Sequence[Any] | None = None
    search: Search | None = None
    name: str = field(init=False)
    kind: type = field(init=False)
    optional: bool = field(init=False)

    def __set_name__(self, owner: type, name: str) -> None:
        annotation = inspect.get_annotations(owner, eval_str=True)[name]
        self.name = name
        self.kind = next(iter(typing.get_args(annotation)), annotation)
        self.optional = self.default is None or types.NoneType in typing.get_args(annotation)

    def __get__(self, model: Any, owner: type) -> Any:
        return self if model is None else self.value_of(model)

    def value_of(self, model: Any) -> Any:
        state = model._state
        value = state.chosen.get(self.name)
        return state.given.get(self.name, self.default) if value is None else value

    def __set__(self, model: Any, value: Any) -> None:
        state, value = model._state, self.checked(value)
        trained = state.data is not None
        if trained and self.name not in PER_FIT and value != self.value_of(model):
            raise InputError(
                f"{self.name} cannot change once the model is trained: make a new "
                f"{type(model).__name__} with {self.name}={value!r}"
            )
        state.given = state.given | {self.name: value}
        if value is not None:
            state.chosen = {name: one for name, one in state.chosen.items() if name != self.name}

    def checked(self, value: Any) -> Any:
        """`value` as a plain Python value, if it is valid."""
        if value is None and self.optional:
            return None
        if self._accepts(value):
            return self.kind(value)
        raise InputError(f"{self.name} must be {self.describe()}, not {value!r}")

    def describe(self) -> str:
        if self.choices:
            return "one of " + ", ".join(map(repr, self.choices))
        limits = {"at least": self.at_least, "above": self.above}
        limits |= {"at most": self.at_most, "below": self.below}
        words = " and ".join(f"{word} {at:g}" for word, at in limits.items() if at is not None)
        return f"{_KIND_NAMES[self.kind]}, {words}" if words else _KIND_NAMES[self.kind]

    def _accepts(self, value: Any) -> bool:
        if self.choices:
            return value in self.choices
        if self.kind not in (int, float):
            return isinstance(value, self.kind)
        return (
            isinstance(value, numbers.Integral if self.kind is int else numbers.Real)
            and not isinstance(value, bool)
            and math.isfinite(number := float(value))
            and (self.at_least is None or number >= self.at_least)
            and (self.above is None or number > self.above)
            and (self.at_most is None or number <= self.at_most)
            and (self.below is None or number < self.below)
        )


setting: Callable[..., Any] = Setting
"""Declares a setting: `dim: int = setting(64, at_least=1, search=[32, 64])`.

With a default of None, the model's `defaults` derives the value from the data. A subclass fixes an
inherited setting by giving the name a plain value.
"""


@dataclass_transform(kw_only_default=True, eq_default=False)
class Declaring:
    """Tells type checkers that a subclass's declared settings are its keyword arguments."""


def declared_by(owner: type) -> dict[str, Setting]:
    names = dict.fromkeys(name for base in owner.__mro__ for name in vars(base))
    members = {name: inspect.getattr_static(owner, name) for name in names}
    return {name: one for name, one in members.items() if isinstance(one, Setting)}


def signature(declared: Mapping[str, Setting]) -> inspect.Signature:
    keyword = functools.partial(inspect.Parameter, kind=inspect.Parameter.KEYWORD_ONLY)
    return inspect.Signature([keyword(name, default=one.default) for name, one in declared.items()])


def checked(
    owner: str, declared: Mapping[str, Setting], given: Mapping[str, Any]
) -> dict[str, Any]:
    for name in given:
        if name not in declared:
            close = difflib.get_close_matches(name, declared, 1)
            hint = f" (did you mean {close[0]}?)" if close else ""
            raise InputError(f"{owner} has no setting {name}{hint}; it has {', '.join(declared)}")
    return {name: declared[name].checked(value) for name, value in given.items()}
