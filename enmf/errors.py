"""The one exception for a user's mistake, and the options that its message names."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Option:
    """An argument that a message names. Python shows a keyword, and the command its own flag.

    It is a part of an `InputError`, or an argument of a note: `logger.info("pass %s", option)`.

    >>> str(Option("day_first", True)), str(Option("sep"))
    ('day_first=True', 'sep=')
    """

    name: str
    value: Any = None
    words: str | None = None
    """What Python shows, for advice that is not a keyword."""

    def __str__(self) -> str:
        return self.words or f"{self.name}={'' if self.value is None else repr(self.value)}"


class InputError(ValueError):
    """Bad data, a bad setting or a bad file. The message is one line that names the cause.

    Its parts are text, options and earlier errors: `InputError("choose with ", Option("sheet"))`.
    """

    def __init__(self, *parts: str | Option | InputError) -> None:
        nested = (part.args if isinstance(part, InputError) else [part] for part in parts)
        super().__init__(*(one for group in nested for one in group))

    @property
    def options(self) -> list[Option]:
        return [part for part in self.args if isinstance(part, Option)]

    def worded(self, spell: Callable[[Option], str]) -> str:
        """The message, with each option as `spell` writes it."""
        return "".join(spell(part) if isinstance(part, Option) else part for part in self.args)

    def __str__(self) -> str:
        return self.worded(str)
