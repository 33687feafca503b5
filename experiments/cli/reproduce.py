"""enmf reproduce NAME|all: the table and figure modules, from any folder."""

from collections.abc import Sequence


def run(arguments: Sequence[str]) -> int:
    from experiments.runner import reproduce

    return reproduce.main(list(arguments))
