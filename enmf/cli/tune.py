"""enmf tune --data=clicks.csv [--model=enmf-hybrid] [--trials=30]

Searches a model's settings on validation data, and prints the best as flags for `enmf train`. The
rows that `enmf train` tests on, with the same data and hold-out, take no part in the search.
"""

import logging

import enmf
from enmf import hparams, registry
from enmf.cli import device, inputs, loading, outputs, parts
from enmf.cli.options import Flags
from enmf.selection.splits import sealed

logger = logging.getLogger("enmf")


def define(flags: Flags) -> None:
    inputs.define_data(flags)
    flags.add_text("model", loading.MODEL_HELP, loading.DEFAULT_MODEL)
    flags.add_repeated("hparams", "Settings that stay fixed, as in dim=128.")
    flags.add_paths("validation", "A log to validate on, instead of a part of --data.")
    parts.define(flags)
    flags.add_text("metric", "What to improve. By default ndcg@10, or rmse for a rating model.")
    flags.add_count("trials", "In all, counting those of a resumed search.", 30)
    flags.add_number("timeout", "Seconds after which no further trial starts.")
    flags.add_count("max_epochs", "The most that a trial trains. By default the model's number.")
    flags.add_count("seed", "For the splits and the search.", 0, least=0)
    flags.add_text("logdir", "A folder for TensorBoard, from which the search also resumes.")
    outputs.define(flags, "the trials")
    device.define(flags)
    inputs.define_reader(flags)


def main(flags: Flags) -> None:
    parts.check(flags, "validation")
    outputs.check(flags)
    loading.check_name(flags.model)
    fixed = hparams.parse(",".join(filter(None, flags.hparams)))
    kind = registry.model_class(flags.model)
    kind.check_settings(fixed)
    device.choose(flags)
    log = inputs.read_data(flags)
    validation = flags.validation and inputs.read_log(flags, flags.validation, log.reading)
    if validation is None:
        purpose = "Kept for `enmf train` to test on" + ", with all after it" * (flags.periods > 1)
        log = sealed(next(parts.splits(flags, log, kind.task)), purpose, kind.task).train
    options = flags.values_of("metric", "trials", "timeout", "max_epochs", "seed", "logdir")
    options |= flags.values_of("holdout", "exclude_seen")
    best = enmf.tune(flags.model, log, validation, settings=fixed, **options)
    logger.info("The best validation %s is %.4f. For `enmf train`:", best.metric, best.value)
    print(f"--model={flags.model}\n--hparams={best.hparams}")
    if validation is None and (given := flags.given("holdout", "test_from", "periods", "seed")):
        same = " ".join(flags[name].serialize() for name in given)
        logger.info("Give `enmf train` %s too, so that it tests on rows that chose nothing", same)
    if flags.out is not None:
        outputs.write(flags, best.trials)
