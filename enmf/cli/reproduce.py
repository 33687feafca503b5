"""enmf reproduce NAME|all: the table and figure modules, from any folder."""

from collections.abc import Sequence

from enmf.support.imports import import_module


def run(arguments: Sequence[str]) -> int:
    return import_module("experiments.runner.reproduce").main(list(arguments))
