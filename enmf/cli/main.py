"""From `enmf COMMAND --flags` to the command's module."""

import difflib
import importlib
import os
import sys
from collections.abc import Sequence

from enmf.cli import startup
from enmf.cli.options import Flags
from enmf.errors import InputError

COMMANDS = {
    "train": "Train a model, measure it beside a baseline, and save it",
    "recommend": "Each user's best items",
    "predict": "The score or rating of given user-item pairs",
    "similar": "The nearest items to an item, or users to a user",
    "evaluate": "A saved model's metrics on a test file",
    "tune": "Search a model's settings",
    "compare": "Several models on the same splits",
    "update": "Add new rows to a saved model",
    "forget": "Remove users or items from a saved model",
    "serve": "Answer over HTTP",
    "export": "A SavedModel for serving, the vectors, or the TensorBoard projector",
    "models": "List the models, or one model's settings",
    "reproduce": "A table or a figure of the papers",
}


def main() -> None:
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # Or it reserves the whole card.
    os.environ["KERAS_BACKEND"] = "tensorflow"  # The user's choice is for their other programs.
    try:
        status = run(sys.argv[1:])
    except InputError as error:  # These two come while the command's module is being imported.
        status = startup.fail(str(error))
    except KeyboardInterrupt:
        status = 130
    startup.finish(status)


def run(arguments: Sequence[str]) -> int:
    """Run a command line, and return its exit status."""
    name, *rest = arguments or ["help"]
    if name in {"help", *startup.HELP}:
        if rest and rest[0] in COMMANDS:
            return run([rest[0], "--help"])
        print(_overview())
        return 0
    if name == "--version":
        from importlib.metadata import distributions

        print("enmf", next((one.version for one in distributions(name="enmf")), "(not installed)"))
        return 0
    if name not in COMMANDS:
        close = difflib.get_close_matches(name, COMMANDS, 1)
        hint = f" (did you mean {close[0]}?)" if close else ""
        return startup.fail(f"no command {name!r}{hint}; start with {', '.join(COMMANDS)}", 2)
    command = importlib.import_module(f"enmf.cli.{name}")
    if hasattr(command, "run"):
        return command.run(rest)
    command.define(flags := Flags())
    return startup.run(command.main, flags, rest, usage=command.__doc__, spell=flags.spell)


def _overview() -> str:
    commands = "\n".join(f"  {name:<11}{summary}" for name, summary in COMMANDS.items())
    return (
        f"usage: enmf COMMAND [--flag=value ...]\n\n{commands}\n\n"
        "`enmf COMMAND --help` lists a command's flags. `enmf train` alone runs a small demo."
    )
