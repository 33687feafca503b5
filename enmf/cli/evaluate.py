"""enmf evaluate --load=model.keras --test=next_week.csv [--metrics=hr@10,ndcg@10]

A saved model's metrics on interactions that it was not trained on, as rows of metric, value. The
whole catalogue is ranked for every test user. For a model with attributes, further rows measure
the items and the users that had no history, and the rest.
"""

import logging
from typing import Any

import pandas as pd
from absl import flags as absl_flags

from enmf.cli import inputs, loading, outputs
from enmf.cli.options import Flags
from enmf.errors import InputError

logger = logging.getLogger("enmf")

METRICS_HELP = (
    "Of hr@K, ndcg@K, recall@K, precision@K, mrr@K, map@K, coverage@K and, for a rating model, "
    "rmse and mae. By default hr@10,ndcg@10, or rmse,mae."
)


def define(flags: Flags) -> None:
    loading.define(flags)
    flags.add_paths("test", "A log of held-out interactions. Required.")
    absl_flags.DEFINE_alias("data", "test", flags)
    flags.add_list("metrics", METRICS_HELP)
    flags.add_paths("exclude_pairs", "A log of pairs that are not ranked, such as validation data.")
    flags.add_switch("exclude_seen", "--noexclude_seen measures lists that may repeat items.", True)
    flags.add_switch("per_user", "Give each user's ranking metrics instead of their means.")
    inputs.define_people(flags)
    outputs.define(flags)
    inputs.define_reader(flags)


def main(flags: Flags) -> None:
    flags.require("load")
    flags.require("test", "data")
    if flags.per_user or not flags.exclude_seen:
        flags.forbid(["user_attributes"], "with --per_user or --noexclude_seen")
    outputs.check(flags)
    ranker = loading.ranker(flags)
    reading = ranker.data.reading
    test = inputs.read_log(flags, flags.test, reading)
    exclude = flags.exclude_pairs and inputs.read_log(flags, flags.exclude_pairs, reading)
    result = ranker.measure(ranker.held_out(test, exclude, flags.metrics, flags.exclude_seen))
    if "users" in result.counts:
        logger.info("Ranked for %s users", f"{result.counts['users']:,}")
    if not flags.per_user:
        rows = [*result.items(), *_by_part(flags, ranker, test, exclude)]
        outputs.write(flags, pd.DataFrame(rows, columns=["metric", "value"]))
    elif hasattr(result, "per_user"):
        outputs.write(flags, result.per_user.reset_index())
    else:
        raise InputError("--per_user needs a ranking metric, as in --metrics=ndcg@10")


def _by_part(flags: Flags, ranker: Any, test: Any, exclude: Any) -> list[tuple[str, float]]:
    people = inputs.read_people(flags)
    if not (flags.exclude_seen and (ranker.data.side.names or people is not None)):
        return []
    options = {"exclude": exclude, "metrics": flags.metrics, "user_attributes": people}
    parts = ranker.evaluate_cold_start(test, **options).drop(columns=["users", "items"])
    if list(parts.index) == ["the rest"]:
        return []
    return [(f"{name} ({part})", value) for (part, name), value in parts.stack().items()]
