"""Reproduce one table or figure of the two papers, or all of them.

enmf reproduce NAME|all [flags]
"""

import logging
from collections.abc import Mapping, Sequence

from absl import flags

from enmf.cli import startup
from enmf.errors import InputError
from enmf.support.imports import import_module
from experiments.runner.documents import processor_time
from experiments.runner.options import NothingSelected, Options, experiment_flags

logger = logging.getLogger("enmf")

NAMES = (
    *(f"enmf_table{number}" for number in range(2, 6)),
    *(f"enmf_figure{number}" for number in range(4, 10)),
    "enmf_social",
    *(f"userreg_table{number}" for number in range(1, 4)),
    "userreg_figure1",
)
"""The modules of `experiments` that define an `EXPERIMENT`."""


def main(argv: Sequence[str]) -> int:
    """Run with what follows `enmf reproduce`, and return the exit status."""
    named = bool(argv) and not argv[0].startswith("-")

    def run(values: flags.FlagValues) -> None:
        reproduce(argv[0] if named else "", Options.of(values))

    usage = f"{__doc__}\nNames: {', '.join(NAMES)}"
    return startup.run(run, experiment_flags(), argv[named:], usage=usage)


def reproduce(name: str, options: Options) -> None:
    """Run one experiment; or for "all" each that the flags select, whichever of them fail."""
    if name in NAMES:
        _run(name, options)
        return
    if name != "all":
        raise InputError(f"name what to reproduce: all, or one of {', '.join(NAMES)}")
    failed = []
    seconds: dict[str, float] = {}  # By run, since some serve two experiments.
    for one in NAMES:
        try:
            seconds |= _run(one, options)
        except NothingSelected as reason:
            logger.info("Skipping %s: %s", one, reason)
        except InputError as error:
            logger.error("%s: %s", one, error)
            failed.append(one)
    if failed:
        raise InputError(f"not everything was reproduced: see {', '.join(failed)} above")
    logger.info("The %d runs took %s", len(seconds), processor_time(sum(seconds.values())))


def _run(name: str, options: Options) -> Mapping[str, float]:
    return import_module(f"experiments.{name}").EXPERIMENT.run(options)
