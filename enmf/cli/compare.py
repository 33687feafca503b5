"""enmf compare --data=clicks.csv [--models=enmf-ls,ease,itemknn] [--runs=3]

Trains and tests several models on the same splits. Prints each one's mean and spread, its training
time, and a paired test against the best.
"""

import logging
from typing import Any

import pandas as pd

import enmf
from enmf import hparams, registry
from enmf.cli import inputs, loading, outputs
from enmf.cli.evaluate import METRICS_HELP
from enmf.cli.options import Flags
from enmf.cli.report import MOST_USERS
from enmf.errors import InputError

logger = logging.getLogger("enmf")

_MODELS = ["enmf-ls", "itemknn", "mostpopular"]


def define(flags: Flags) -> None:
    inputs.define_data(flags)
    flags.add_list("models", f"Names, or module:Class. By default {','.join(_MODELS)}.")
    flags.add_repeated(
        "hparams", "One model's settings, as in enmf-ls:dim=128,dropout=0.5. It can be repeated."
    )
    flags.add_text("test", "A log to test on, instead of a part of --data.")
    flags.add_list("metrics", METRICS_HELP)
    flags.add_count("runs", "Each has its own seed.", 3)
    flags.add_text(
        "reference", "The model that the others are tested against. By default the best."
    )
    flags.add_count("max_users", "Test a sample of so many users; 0 for all.", MOST_USERS, least=0)
    flags.add_count("seed", "Of the first run.", 0, least=0)
    flags.add_text("logdir", "A folder for TensorBoard.")
    outputs.define(flags, "the full table")
    inputs.define_reader(flags)


def main(flags: Flags) -> None:
    outputs.check(flags)
    models = _models(flags)
    data: Any = inputs.read_data(flags)
    if 0 < flags.max_users < len(data.users):
        logger.info("Testing at most %s users; see --max_users", f"{flags.max_users:,}")
    if flags.test is not None:
        data = data, inputs.read_log(flags, flags.test, data.min_rating)
    options = flags.values_of("metrics", "runs", "reference", "seed", "logdir")
    table = enmf.compare(models, data, users=flags.max_users or None, **options)
    outputs.show(_for_reading(table))
    if flags.out is not None:
        outputs.write(flags, table)
    if len(failed := table.loc[table["error"] != "", "model"].unique()):
        raise InputError(f"{', '.join(failed)} failed, as noted above")


def _models(flags: Flags) -> dict[str, Any]:
    settings: dict[str, dict[str, Any]] = {name: {} for name in flags.models or _MODELS}
    for name in settings:
        loading.check_name(name)
    for text in flags.hparams:
        name = text.partition("=")[0].rpartition(":")[0]
        if name not in settings:
            raise InputError(f"--hparams takes MODEL:SETTINGS for one of --models, not {text!r}")
        settings[name] |= hparams.parse(text[len(name) + 1 :])
    return {name: registry.create(name, **given) for name, given in settings.items()}


def _for_reading(table: pd.DataFrame) -> pd.DataFrame:
    """A row a model: each metric's mean, spread and p-value, then the time."""
    rows: dict[str, dict[str, str]] = {}
    for one in table.itertuples():
        text = "failed" if one.error else f"{one.mean:.4f}"
        text += "" if pd.isna(one.std) else f" +- {one.std:.4f}"
        text += "" if pd.isna(one.p_value) else f" (p={one.p_value:.2g})"
        rows.setdefault(one.model, {"model": one.model})[one.metric] = text
    seconds = table.groupby("model", sort=False)["seconds"].first().to_numpy()
    return pd.DataFrame(rows.values()).assign(seconds=seconds)
