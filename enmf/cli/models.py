"""enmf models [NAME]

The names that --model takes. With a name, that model's description and settings.
"""

import inspect
import re
from collections.abc import Sequence
from typing import Any

import pandas as pd

from enmf import registry
from enmf.cli import loading, outputs, startup
from enmf.cli.options import Flags


def run(arguments: Sequence[str]) -> int:
    flags = Flags()
    flags.add_text("model", "The model to describe, which can also stand alone.")
    if arguments and not arguments[0].startswith("-"):
        arguments = [f"--model={arguments[0]}", *arguments[1:]]
    return startup.run(main, flags, arguments, usage=__doc__)


def main(flags: Flags) -> None:
    if flags.model is None:
        listed = [(name, entry.task, entry.summary) for name, entry in registry.MODELS.items()]
        outputs.show(pd.DataFrame(listed, columns=["model", "task", "description"]))
        return
    loading.check_name(flags.model)
    model = registry.create(flags.model)
    kind = type(model)
    print(f"{flags.model}: {kind.__module__}.{kind.__name__}, a {kind.task} model\n")
    print(re.split(r"\n\s*>>> ", inspect.getdoc(kind) or "")[0], end="\n\n")
    if kind.requires:
        print("It needs", *(f"--side={name}=FILE" for name in kind.requires), end="\n\n")
    rows = [
        (name, _default(model.settings[name]), one.describe(), _searched(one.search))
        for name, one in kind.declared.items()
    ]
    outputs.show(pd.DataFrame(sorted(rows), columns=["setting", "default", "valid", "tuned over"]))


def _default(value: Any) -> str:
    return "from the data" if value is None else str(value)


def _searched(search: Any) -> str:
    if hasattr(search, "low"):
        return f"{search.low:g} to {search.high:g}"
    return ", ".join(map(str, search or ()))
