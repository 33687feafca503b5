"""enmf compare --data=clicks.csv [--models=enmf-ls,ease,itemknn] [--runs=3]

Trains and tests several models on the same splits. Prints each one's mean with its interval, its
training time, and a paired test against the best.
"""

import logging
from collections.abc import Iterator
from typing import Any

import pandas as pd

import enmf
from enmf import hparams, registry
from enmf.cli import device, inputs, loading, outputs, parts, report
from enmf.cli.evaluate import METRICS_HELP
from enmf.cli.options import Flags
from enmf.errors import InputError
from enmf.interactions import Interactions
from enmf.selection.baselines import BASELINES, list_baselines

logger = logging.getLogger("enmf")

_MODELS = list(dict.fromkeys([loading.DEFAULT_MODEL, "enmf-ls", "itemknn"]))


def define(flags: Flags) -> None:
    inputs.define_data(flags)
    usual = f"{','.join(_MODELS)} and the baselines that the log allows"
    flags.add_list("models", f"Names, or module:Class. By default {usual}.")
    flags.add_repeated(
        "hparams", "One model's settings, as in enmf-ls:dim=128,dropout=0.5. It can be repeated."
    )
    flags.add_paths("test", "A log to test on, instead of a part of --data.")
    parts.define(flags)
    flags.add_list("metrics", METRICS_HELP)
    flags.add_count("runs", "On each period, with a new seed. By default 3, or 1 with --periods.")
    flags.add_text(
        "reference", "The model that the others are tested against. By default the best."
    )
    flags.add_count(
        "max_users", "Test a sample of so many users; 0 for all.", report.MOST_USERS, least=0
    )
    flags.add_count("seed", "Of the first run.", 0, least=0)
    flags.add_text("logdir", "A folder for TensorBoard.")
    outputs.define(flags, "the full table")
    report.define(flags)
    device.define(flags)
    inputs.define_reader(flags)


def main(flags: Flags) -> None:
    parts.check(flags, "test")
    outputs.check(flags)
    report.check(flags)
    models = _models(flags)
    device.choose(flags)
    log = inputs.read_data(flags)
    if flags.models is None:
        models |= {name: name for name in list_baselines(log, exclude_seen=flags.exclude_seen)}
    if 0 < flags.max_users < len(log.users):
        logger.info("Testing at most %s users; see --max_users", f"{flags.max_users:,}")
    data: Interactions | tuple[Interactions, Interactions] = log
    if flags.test is not None:
        data = log, inputs.read_log(flags, flags.test, log.reading)
    options = flags.values_of("metrics", "runs", "reference", "seed", "logdir", "report")
    options |= flags.values_of("holdout", "periods", "test_from", "exclude_seen")
    names = report.item_names(flags, log.items)
    table = enmf.compare(models, data, users=flags.max_users or None, item_names=names, **options)
    outputs.show(_for_reading(table))
    print("", *_leads(table), report.held_out(table.attrs["held_out"]), report.MARGINS, sep="\n")
    report.show_cold_start(pd.DataFrame(table.attrs["cold_start"]))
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


def _leads(table: pd.DataFrame) -> Iterator[str]:
    """In each metric, the reference against the best of the other baselines."""
    rivals = table[table["model"].isin(BASELINES)].dropna(subset=["lead_margin"])
    for one in rivals.loc[rivals.groupby("metric", sort=False)["lead"].idxmax()].itertuples():
        lead = f"{-one.lead:+.4f} +- {one.lead_margin:.4f}"
        yield f"Lead of {one.reference} in {one.metric} over {one.model}: {lead}."


def _for_reading(table: pd.DataFrame) -> pd.DataFrame:
    """A row a model: each metric's mean, margin and p-value, then the time."""
    rows: dict[str, dict[str, str]] = {}
    for one in table.itertuples():
        text = "failed" if one.error else f"{one.mean:.4f}"
        text += "" if pd.isna(one.margin) else f" +- {one.margin:.4f}"
        text += "" if pd.isna(one.p_value) else f" (p={one.p_value:.2g})"
        rows.setdefault(one.model, {"model": one.model})[one.metric] = text
    seconds = table.groupby("model", sort=False)["seconds"].first().to_numpy()
    return pd.DataFrame(rows.values()).assign(seconds=seconds)
