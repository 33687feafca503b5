"""Search models' settings on the validation parts of the papers' splits, for the tables to use.

python -m experiments.search --models=bpr --datasets=ciao --trials=30 --timeout=600

Run it again to go on from where it stopped. No test data is used.
"""

import logging
import sys
from collections.abc import Sequence

from absl import flags

from enmf import hparams
from enmf.cli import startup
from enmf.errors import InputError
from experiments.runner import protocols
from experiments.runner.experiment import task_of
from experiments.runner.options import Options, common_flags

logger = logging.getLogger("enmf")

_COUNTS = {
    "trials": (30, "In all, for each model and split; the first is the defaults."),
    "timeout": (None, "Seconds after which one model's search on one split starts no more trials."),
    "max_epochs": (None, "The most epochs of a trial. By default the model's own number."),
    "checks": (None, "At how many epochs a trial is validated."),
    "users": (10_000, "The most users that a ranking model is validated on."),
}


def main(argv: Sequence[str]) -> int:
    values = common_flags()
    for name, (default, text) in _COUNTS.items():
        flags.DEFINE_integer(name, default, text, lower_bound=1, flag_values=values)
    flags.DEFINE_string("hparams", "", "Settings that stay fixed: dim=10,epochs=50.", values)
    ranges = "Ranges that replace the model's: dropout=0.1:0.6,penalty=1:100:log,dim=8|16."
    flags.DEFINE_string("space", "", ranges, values)
    return startup.run(_search_all, values, argv, usage=__doc__)


def _search_all(values: flags.FlagValues) -> None:
    options = Options.of(values)
    if not options.models:
        raise InputError("name the models to search for with --models")
    choices = {name: getattr(values, name) for name in _COUNTS}
    choices |= {"settings": hparams.parse(values.hparams), "space": hparams.parse(values.space)}
    offered = {"ranking": protocols.ENMF + protocols.ENMF_BY_TIME, "rating": protocols.USERREG}
    searches = [
        (model, protocol)
        for model in options.models
        for protocol in options.protocols(offered[task_of(model)])
    ]

    from experiments.runner.searching import search  # Imports TensorFlow.

    data = protocols.Data(options.data_dir, generated=options.budget == "smoke")
    failures = 0
    for model, protocol in searches:
        try:
            print(search(model, protocol, data, options, **choices), flush=True)
        except InputError as error:
            if len(searches) == 1:
                raise
            logger.error("%s on %s failed: %s", model, protocol.title, error)
            failures += 1
    if failures:
        raise InputError(f"{failures} of {len(searches)} searches failed")


if __name__ == "__main__":
    startup.finish(main(sys.argv[1:]))
