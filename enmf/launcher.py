"""The console entry point. It lives here because a user's own module may hide `experiments`."""

import sys

from enmf.errors import InputError
from enmf.imports import import_module


def main() -> None:
    try:
        import_module("experiments.cli.main").main()
    except InputError as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:  # While the command's module is still being imported.
        sys.exit(130)
