"""A command's own absl flags, and the library's messages in their terms."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from absl import flags as absl_flags

from enmf.errors import Option

ROLES = ("user", "item", "rating", "time", "weight", "event")

# What the command offers in place of an option that has no flag of its own name.
_INSTEAD = {
    "reset": "leave out --load",
    "side": "--side=NAME=FILE",
    "strategy": "leave out --strategy",
    "data_dir": "leave out --data_dir",
    "model_class": "name that class with --model",
    "histories": "--histories, a file with a rating column",
    "split": "`enmf train` saves a model of all its data, unless you pass --norefit",
}


class Flags(absl_flags.FlagValues):
    """The flags of one command, so that another command's flag is an error."""

    def add_text(self, name: str, help: str, default: str | None = None) -> None:
        absl_flags.DEFINE(_Text(), name, default, help, self, absl_flags.ArgumentSerializer())

    def add_paths(self, name: str, help: str) -> None:
        """Files, folders or patterns that are read as one table; None if there are none."""
        absl_flags.DEFINE_multi(_Text(), absl_flags.ArgumentSerializer(), name, None, help, self)
        self[name].help = f"{help} A folder, a pattern or the flag repeated gives several files."

    def add_list(self, name: str, help: str) -> None:
        absl_flags.DEFINE(_List(), name, None, help, self, absl_flags.CsvListSerializer(","))
        problem = "it is given twice; write one list, with commas"
        absl_flags.register_validator(name, lambda _: self[name].present < 2, problem, self)

    def add_repeated(self, name: str, help: str) -> None:
        absl_flags.DEFINE_multi_string(name, [], help, self)
        self[name].help = help

    def add_count(self, name: str, help: str, default: int | None = None, least: int = 1) -> None:
        absl_flags.DEFINE_integer(name, default, help, lower_bound=least, flag_values=self)

    def add_number(self, name: str, help: str) -> None:
        absl_flags.DEFINE_float(name, None, help, flag_values=self)

    def add_switch(self, name: str, help: str, default: bool | None = False) -> None:
        absl_flags.DEFINE_boolean(name, default, help, self)

    def add_choice(self, name: str, help: str, choices: Sequence[str]) -> None:
        """The first choice is the default."""
        absl_flags.DEFINE_enum(name, choices[0], choices, help, self)

    def given(self, *names: str) -> list[str]:
        """Those of `names` that are on the command line."""
        return [name for name in names if name in self and self[name].present]

    def values_of(self, *names: str) -> dict[str, Any]:
        return {name: self[name].value for name in names}

    def require(self, *names: str) -> None:
        """At least one of `names` must be given."""
        if not self.given(*names):
            raise absl_flags.Error(f"{' or '.join(f'--{name}' for name in names)} is needed")

    def forbid(self, names: Sequence[str], reason: str) -> None:
        """A flag that would have no effect is a mistake."""
        if given := self.given(*names):
            raise absl_flags.Error(f"--{given[0]} has no use {reason}")

    def spell(self, option: Option) -> str:
        """An option of the library as this command takes it: `user=` is `--user_column=`."""
        name, value = option.name, option.value
        flag = f"{name}_column" if f"{name}_column" in self else name
        if name in _INSTEAD or flag not in self:
            return _INSTEAD.get(name, str(option))
        if self[flag].boolean:
            return f"--no{flag}" if value is False else f"--{flag}"
        if isinstance(value, Mapping):
            value = ",".join(f"{key}={one}" for key, one in value.items())
        elif isinstance(value, list | tuple):
            value = ",".join(map(str, value))
        return f"--{flag}={'none' if value is False else '' if value is None else value}"


# An unset shell variable must not turn `--users=$WHO` into everyone, or `--out=$FILE` into nothing.
class _Text(absl_flags.ArgumentParser[str]):
    def parse(self, argument: str) -> str:
        if not argument:
            raise ValueError("the value is empty")
        # A shell does not expand the tilde of `--out=~/model.keras`.
        return str(Path(argument).expanduser()) if argument.startswith("~/") else argument


class _List(absl_flags.ListParser):
    def parse(self, argument: Any) -> list[str]:
        if not (values := [value for value in super().parse(argument) if value]):
            raise ValueError("the list is empty")
        return values
