"""Which rows `train`, `tune` and `compare` learn from, validate on and test on."""

import logging
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from enmf.cli import inputs
from enmf.cli.options import Flags
from enmf.interactions import Interactions, holdout
from enmf.interactions.holdout import Split
from enmf.selection.splits import sealed

logger = logging.getLogger("enmf")


class Parts(NamedTuple):
    train: Interactions
    validation: Interactions | None
    test: Interactions
    """Empty if nothing can be held out."""
    kind: str
    """Of hold-out; that of the flag if the test part is a file."""
    words: str
    first_timers: Interactions | None = None


def define(flags: Flags) -> None:
    flags.add_choice(
        "holdout",
        "What to test on: the last period, each user's last basket or last item, or a random "
        "part. By default it follows from the log's times.",
        holdout.KINDS,
    )
    flags.add_text("test_from", "Hold out the events from this date on, as in 2024-03-01.")
    flags.add_count("periods", "Hold out so many last periods, one after the other.", 1)
    flags.add_switch("exclude_seen", "--noexclude_seen judges lists that may repeat items.", True)


def check(flags: Flags, *files: str) -> None:
    """Periods have no use beside a flag that names the held-out rows."""
    for name in flags.given(*files):
        flags.forbid(["test_from", "periods"], f"with --{name}")
    if flags.holdout not in ("auto", "period"):
        flags.forbid(["test_from", "periods"], f"with --holdout={flags.holdout}")


def splits(flags: Flags, log: Interactions, task: str) -> Iterator[Split]:
    options = flags.values_of("periods", "test_from", "seed")
    return holdout.hold_outs(log, flags.holdout, ratings=task == "rating", **options)


def read_files(flags: Flags, log: Interactions) -> dict[str, Interactions]:
    paths = flags.values_of(*flags.given("validation", "test"))
    return {name: inputs.read_log(flags, path, log.reading) for name, path in paths.items()}


def for_training(
    flags: Flags, log: Interactions, files: dict[str, Interactions], task: str, learned: Any
) -> Iterator[Parts]:
    """The parts for each period. No pair that a loaded model has `learned` is held out."""

    def ready(split: Split, purpose: str) -> Split:
        return sealed(split if learned is None else _unlearned(split, learned), purpose, task)

    def with_validation(split: Split, validation: Interactions | None) -> Parts:
        train = split.train
        if validation is None and flags.patience and len(split.test):
            inner = holdout.hold_out(train, split.kind, seed=flags.seed, ratings=task == "rating")
            train, validation = ready(inner, "Validation data")[:2]
        return Parts(
            train, validation or None, split.test, split.kind, split.words, split.first_timers
        )

    validation = files.get("validation")
    if "test" in files:
        yield with_validation(Split(log, files["test"], flags.holdout, "--test"), validation)
    elif validation is not None and not flags.patience:
        logger.info("Test data: --validation, which chooses nothing without --patience")
        yield Parts(log, None, validation, flags.holdout, "--validation")
    else:
        for split in splits(flags, log, task):
            yield with_validation(ready(split, "Test data"), validation)


def _unlearned(split: Split, learned: Any) -> Split:
    """Move the pairs that a model knows back to training, each with its first event alone."""
    test = split.test
    users, items = learned.users.codes_of(test.users), learned.items.codes_of(test.items)
    known = learned.seen.find(users[test.user_codes], items[test.item_codes]) >= 0
    events = test.take(known).events()
    order = np.arange(len(events)) if events.times is None else np.argsort(events.times)
    keys = _keys(events)[order]
    first = np.unique(keys, return_index=True)[1]
    first = order[first[~np.isin(keys[first], _keys(split.train))]]
    train = split.train.concat(events.take(np.sort(first))) if len(first) else split.train
    words = f"{split.words}, where new to the model"
    return split._replace(train=train, test=test.take(~known), words=words)


def _keys(log: Interactions) -> Any:
    return log.user_codes * np.int64(len(log.items)) + log.item_codes
