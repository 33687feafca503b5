"""The console entry point. It lives here because a user's own module may hide `experiments`."""

import sys

from enmf.errors import InputError
from enmf.imports import import_module


def main() -> None:
    try:
        program = import_module("experiments.cli.main")
    except InputError as error:
        sys.exit(f"error: {error}")
    program.main()
