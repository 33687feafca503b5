"""A model's settings. Each is declared once, with its default, its limits and its search range."""

import difflib
import inspect
import math
import numbers
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, dataclass_transform

import keras

from enmf.errors import InputError

_KERAS_ARGUMENTS = ("name", "trainable", "dtype")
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

    def __get__(self, model: "Configurable | None", owner: type) -> Any:
        if model is None:
            return self
        values = model._setting_values
        value = values.chosen.get(self.name)
        return values.given.get(self.name, self.default) if value is None else value

    def __set__(self, model: "Configurable", value: Any) -> None:
        model._setting_values.given[self.name] = self.checked(value)
        model._setting_values.chosen.pop(self.name, None)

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


@dataclass
class _Values:
    given: dict[str, Any]  # By the user.
    chosen: dict[str, Any] = field(default_factory=dict)  # By the last `fit`.


@dataclass_transform(kw_only_default=True, eq_default=False)
class _HasSettings:
    """Tells type checkers that a subclass's declared settings are its keyword arguments."""


class Configurable(_HasSettings, keras.Model):
    """A Keras model whose keyword arguments are its declared settings."""

    seed: int = setting(0, at_least=0)

    declared: ClassVar[dict[str, Setting]]
    """The class's settings, by name."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        names = dict.fromkeys(name for base in cls.__mro__ for name in vars(base))
        members = {name: inspect.getattr_static(cls, name) for name in names}
        cls.declared = {name: one for name, one in members.items() if isinstance(one, Setting)}
        if cls.__init__ is Configurable.__init__:
            cls.__signature__ = inspect.Signature([
                inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=one.default)
                for name, one in cls.declared.items()
            ])  # fmt: skip

    def __init__(self, **settings: Any) -> None:
        for_keras = {name: settings.pop(name) for name in _KERAS_ARGUMENTS if name in settings}
        given = self.check_settings(settings)
        super().__init__(**for_keras)
        self._setting_values = _Values(given)

    @classmethod
    def check_settings(cls, settings: Mapping[str, Any]) -> dict[str, Any]:
        """The settings as plain values, or an error that names the valid choices."""
        for name in settings:
            if name not in cls.declared:
                close = difflib.get_close_matches(name, cls.declared, 1)
                hint = f" (did you mean {close[0]}?)" if close else ""
                known = ", ".join(cls.declared)
                raise InputError(f"{cls.__name__} has no setting {name}{hint}; it has {known}")
        return {name: cls.declared[name].checked(value) for name, value in settings.items()}

    @classmethod
    def search_space(cls) -> dict[str, Search]:
        """What `enmf.tune` searches for this model."""
        return {name: one.search for name, one in cls.declared.items() if one.search is not None}

    @property
    def settings(self) -> dict[str, Any]:
        """Every setting's value, with those that the last `fit` derived from the data."""
        return {name: getattr(self, name) for name in self.declared}

    @property
    def given_settings(self) -> dict[str, Any]:
        """The settings that were passed to the constructor, or set since."""
        return dict(self._setting_values.given)

    def get_config(self) -> dict[str, Any]:
        """The settings as they were given, so that a copy derives the others from its own data."""
        return {name: one.default for name, one in self.declared.items()} | self.given_settings

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> typing.Self:
        return cls(**config)

    def _choose(self, derived: Mapping[str, Any], overrides: Mapping[str, Any]) -> None:
        """Fill in the settings that were left open, and apply one `fit`'s own arguments."""
        unset = {name for name, value in Configurable.get_config(self).items() if value is None}
        open_ones = {name: one for name, one in derived.items() if name in unset}
        self._setting_values.chosen = self.check_settings(open_ones | dict(overrides))
