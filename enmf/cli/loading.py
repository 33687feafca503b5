"""The model that a command works on: a saved one, or a new one by name."""

import sys
from typing import Any

import enmf
from enmf import registry
from enmf.cli.options import Flags

DEFAULT_MODEL = "enmf-hybrid"
MODEL_HELP = "A name from `enmf models`, or module:Class for a model of your own."


def define(flags: Flags) -> None:
    flags.add_text("load", "The model file that `enmf train --out` wrote. Required.")
    flags.add_text("model", "module:Class, if the file holds a model class of your own.")


def check_name(name: str) -> None:
    """Also lets `module:Class` be found in the current folder, as it is under `python -m`."""
    registry.check_name(name)
    if ":" in name and "" not in sys.path:
        sys.path.append("")


def ranker(flags: Flags) -> enmf.Ranker:
    _import_own_class(flags)
    return enmf.Ranker.load(flags.load)


def load(flags: Flags, *, compile: bool = True) -> Any:
    """The whole model, to train on."""
    _import_own_class(flags)
    return enmf.load(flags.load, compile=compile)


def _import_own_class(flags: Flags) -> None:
    if flags.given("model"):
        if ":" not in flags.model:
            flags.forbid(["model"], "with --load, except as module:Class")
        check_name(flags.model)
        registry.model_class(flags.model)
